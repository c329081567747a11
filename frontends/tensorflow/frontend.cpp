#include "convert/frontend.h"

#include "frontends/tensorflow/interface.h"
#include "frontends/tensorflow/recognition.h"
#include "frontends/tensorflow/scope.h"
#include "frontends/tensorflow/signature.h"
#include "frontends/tensorflow/structure.h"
#include "frontends/tensorflow/variables.h"
#include "import/foreign_files.h"
#include "import/unnamed_axes.h"
#include "rewrite/sweep.h"
#include "support/text.h"

namespace graphmill {
namespace from_tensorflow {
namespace {

const tf::MetaGraphDef& serving_graph(const tf::SavedModel& model) {
  require(model.meta_graphs_size() > 0, "this is not a TensorFlow SavedModel: it has no graph");
  const auto has_tags = [](const Texts& tags) {
    return [=](const tf::MetaGraphDef& graph) { return std::ranges::equal(graph.meta_info_def().tags(), tags); };
  };
  const auto found = std::ranges::find_if(model.meta_graphs(), has_tags({"serve"}));
  // A module of TensorFlow Hub has no tags.
  const auto untagged = std::ranges::find_if(model.meta_graphs(), has_tags({}));
  if (found != model.meta_graphs().end()) return *found;
  if (untagged != model.meta_graphs().end()) return *untagged;
  require(model.meta_graphs_size() == 1, "none of its graphs has just the tag serve; export it for serving");
  return model.meta_graphs(0);
}

const tf::SignatureDef* serving_signature(const tf::MetaGraphDef& model, const Settings& flags) {
  std::map<std::string, const tf::SignatureDef*> signatures;
  for (const auto& entry : model.signature_def()) {
    if (!entry.key().starts_with("__saved_model_")) signatures[std::string(entry.key())] = &entry.value();
  }
  const Texts names = map(signatures, [](const auto& entry) { return entry.first; });
  if (const auto chosen = chosen_signature(names, flags)) return signatures.at(names[*chosen]);
  require(flags.is_given("output"),
          "the model has no signature; save it with tf.saved_model.save(model, path, signatures=function), or name "
          "nodes of its graph with --output");
  return nullptr;
}

void build(Import& import, Graph& graph, const Interface& interface, InputShapes& shapes) {
  const Edges edges = map(interface.outputs, std::mem_fn(&Interface::Output::edge));
  structure_control_flow(graph, vertices_of(edges));
  const Texts names = map(interface.inputs, std::mem_fn(&Interface::Input::name));
  const Exprs inputs = add_inputs_with_unnamed_axes(import.builder, shapes, names,
                                                    map(interface.inputs, std::mem_fn(&Interface::Input::type)));
  import.value_names.insert(names.begin(), names.end());
  Scope scope(import, graph);
  for (std::size_t i = 0; i < inputs.size(); ++i) scope.define(interface.inputs[i].vertex, inputs[i]);
  std::vector<Program::Output> outputs;
  for (const auto& [name, edge] : interface.outputs) {
    const Vertex& vertex = graph.vertices[edge.vertex];
    require(vertex.depth == 0 && !vertex.op.ends_with("Switch"),
            "{} lies in a branch, and cannot be an output; name the outputs with --output", vertex.place());
    const Item result = scope.evaluate({edge})[0];
    if (const auto* failure = result.get_if<Error>()) throw Error(*failure);
    require(result.get_if<Expr>() != nullptr,
            "{} is a list or is complex, and cannot be an output; name the outputs with --output", vertex.place());
    outputs.push_back({name, result.tensor().get()});
  }
  import.builder.program().set_outputs(outputs);
}

/// `model` is null for a bare GraphDef.
Program import_graph(const tf::GraphDef& message, const tf::MetaGraphDef* model,
                     const std::shared_ptr<const InputFile>& file, InputShapes& shapes, const ImportContext& context) {
  require(message.node_size() > 0, "this is not a TensorFlow graph: it has no nodes");
  Graph graph(message);
  std::optional<Variables> variables;
  if (model) variables.emplace(*model, graph, Checkpoint(file->path(), context.note_side_file));
  const tf::SignatureDef* signature = model ? serving_signature(*model, context.flags) : nullptr;
  const Texts wanted = context.flags.is_given("output") ? context.flags.texts("output") : Texts();

  Program program;
  Import import(program, message, file);
  import.variable = [&](std::string_view node) {
    require(variables.has_value(),
            "the graph is not frozen, so its variables have no values; convert a SavedModel of it");
    return variables->value_of(node);
  };
  try {
    build(import, graph, interface_of(graph, message, signature, shapes, wanted), shapes);
  } catch (const Refusal& refusal) {
    throw Error(refusal.error);
  }
  remove_dead_code(program);
  return program;
}

Program load(const Path& path, InputShapes& shapes, const ImportContext& context) {
  constexpr std::uint64_t head_size = 4096;
  const std::optional<Path> saved = saved_model_file(path);
  if (!saved && (is_directory(path) || !is_graph_def(InputFile(path).text(0, head_size))))
    refuse_foreign_file(path, "a TensorFlow model");
  if (saved && *saved != path) context.note_side_file(*saved);
  const auto file = InputFile::open(saved.value_or(path));
  google::protobuf::Arena arena;
  if (!saved || is_graph_def(file->text(0, head_size))) {
    chosen_signature({}, context.flags);
    auto& graph = *google::protobuf::Arena::Create<tf::GraphDef>(&arena);
    parse_file(*file, graph);
    return import_graph(graph, nullptr, file, shapes, context);
  }
  auto& message = *google::protobuf::Arena::Create<tf::SavedModel>(&arena);
  parse_file(*file, message);
  const tf::MetaGraphDef& model = serving_graph(message);
  return import_graph(model.graph_def(), &model, file, shapes, context);
}

std::vector<Setting> flags() { return {signature_flag(), {"output", Texts(), "The nodes to compute"}}; }

bool is_of_version_2(const Path& model, std::string_view /*head*/) {
  const std::optional<Path> saved = saved_model_file(model);
  return saved && has_function_calls(*saved);
}

bool is_of_version_1(const Path& model, std::string_view head) {
  return saved_model_file(model) ? !is_of_version_2(model, head) : is_graph_def(head);
}

}  // namespace
}  // namespace from_tensorflow

Frontend tensorflow_frontend() {
  return {
      .name = "tensorflow",
      .description = "A frozen TensorFlow GraphDef, binary or as text, or a SavedModel of TensorFlow 1",
      .recognises = from_tensorflow::is_of_version_1,
      .load = from_tensorflow::load,
      .flags = from_tensorflow::flags(),
  };
}

Frontend tensorflow2_frontend() {
  return {
      .name = "tensorflow2",
      .description = "A SavedModel of TensorFlow 2",
      .recognises = from_tensorflow::is_of_version_2,
      .load = from_tensorflow::load,
      .flags = from_tensorflow::flags(),
  };
}

}  // namespace graphmill
