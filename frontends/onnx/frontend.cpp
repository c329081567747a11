#include "convert/frontend.h"

#include "formats/onnx/model.h"
#include "formats/onnx/type.h"
#include "frontends/onnx/scope.h"
#include "frontends/onnx/serialisation.h"
#include "import/foreign_files.h"
#include "support/hash_map.h"
#include "support/text.h"

namespace graphmill {
namespace from_onnx {
namespace {

std::map<std::string, std::string> metadata_of(const onnx::ModelProto& model, const Opsets& opsets) {
  std::map<std::string, std::string> metadata;
  if (!model.doc_string().empty()) metadata["description"] = model.doc_string();
  if (model.model_version() != 0) metadata["version"] = std::to_string(model.model_version());
  for (const auto& entry : model.metadata_props()) {
    metadata[entry.key()] = entry.value();
    if (entry.key() == "model_author") metadata["author"] = entry.value();
    if (entry.key() == "model_license") metadata["license"] = entry.value();
  }
  if (opsets.contains("")) metadata[onnx_opset_key()] = std::to_string(opsets.at(""));
  return metadata;
}

/// Drops what importers built and did not need. A dead value with a name stays, since `--output` may ask for it.
void drop_leftovers(Program& program) {
  for (Op* op = program.body().last(); op;) {
    Op& current = *std::exchange(op, op->previous());
    const auto is_unnamed = [](const Value* result) { return result->name.empty(); };
    if (current.is_dead() && std::ranges::all_of(current.results(), is_unnamed)) program.erase(current);
  }
}

/// Where the rank of an output depends on the data, takes the file's word for it, as long as no op is built on that.
void take_declared_rank(Program& program, Value& output, const Type& declared) {
  if (!output.type().is_tensor() || output.type().has_rank() || !output.users().empty()) return;
  if (!declared.is_tensor() || !declared.has_rank() || !output.producer()) return;
  output.set_type(program.with_fresh_symbols(Type(output.dtype(), unknown_shape(declared.rank()))));
}

/// From IR version 4, an input's initialiser is only its default. It stays an input if the user names it.
void settle_defaults(onnx::ModelProto& model, const InputShapes& shapes, const Log& log) {
  constexpr int first_with_defaults = 4;
  if (model.ir_version() < first_with_defaults) return;
  HashSet<std::string_view> inputs;
  for (const onnx::ValueInfoProto& input : model.graph().input()) inputs.insert(input.name());
  auto& initialisers = *model.mutable_graph()->mutable_initializer();
  const auto is_default = [&](const onnx::TensorProto& tensor) { return inputs.contains(tensor.name()); };
  const auto is_overridden = [&](const onnx::TensorProto& tensor) {
    return is_default(tensor) && shapes.is_named(tensor.name());
  };
  initialisers.erase(std::ranges::remove_if(initialisers, is_overridden).begin(), initialisers.end());
  const auto frozen = std::ranges::find_if(initialisers, is_default);
  if (frozen == initialisers.end()) return;
  const auto others = std::count_if(frozen + 1, initialisers.end(), is_default);
  log.info("the input {}{} fixed at its default; to keep it, give --input {}={}", quote(frozen->name()),
           others > 0 ? fmt::format(", like {} more, is", others) : " is", printable(frozen->name()),
           fmt::join(frozen->dims(), ","));
}

void warn_of(const Texts& notes, const Log& log) {
  constexpr std::size_t most_shown = 3;
  for (const std::string& note : sublist(notes, 0, most_shown)) log.warn("{}", note);
  if (notes.size() > most_shown) log.warn("and {} more such nodes", notes.size() - most_shown);
}

Program load(const Path& path, InputShapes& shapes, const ImportContext& context) {
  refuse_foreign_file(path, "an ONNX model");
  const auto file = InputFile::open(path);
  google::protobuf::Arena arena;
  auto& model = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  parse_model(*file, model);
  settle_defaults(model, shapes, context.log);
  const onnx::GraphProto& graph = model.graph();

  Program program;
  Import import(program, context.ops, model, file);
  program.metadata = metadata_of(model, import.opsets);
  import.weights.on_open = context.note_side_file;
  const auto fed = fed_inputs(graph);
  const Types types = map(fed, [](const onnx::ValueInfoProto* input) {
    return at("the input " + quote(input->name()), [&] { return type_from_onnx(input->type()); });
  });
  shapes.take_names_as_hints(types);
  Exprs inputs;
  for (std::size_t i = 0; i < fed.size(); ++i)
    inputs.push_back(import.builder.use(&shapes.add_input(program, fed[i]->name(), types[i])));
  std::vector<Program::Output> outputs;
  for (const Expr& result : Scope(import).build_graph(graph, inputs)) {
    const onnx::ValueInfoProto& output = graph.output(static_cast<int>(outputs.size()));
    require(!output.type().has_optional_type(), "the output {} is optional, which is not supported",
            quote(output.name()));
    take_declared_rank(program, *result, hint_from_onnx(output.type()));
    outputs.push_back({output.name(), result.get()});
  }
  program.set_outputs(outputs);
  import.parameters.reveal(program);
  drop_leftovers(program);
  warn_of(import.notes, context.log);
  return program;
}

}  // namespace
}  // namespace from_onnx

Frontend onnx_frontend() {
  return {
      .name = "onnx",
      .description = "An ONNX model: binary, with or without external data, or as JSON or text",
      .recognises =
          [](const Path& model, std::string_view head) {
            // A Core ML model starts alike.
            return from_onnx::serialisation_of(head) && lower_case(model.extension().string()) != ".mlmodel";
          },
      .load = from_onnx::load,
  };
}

}  // namespace graphmill
