#include "convert/frontend.h"

#include "frontends/tensorflow/signature.h"
#include "frontends/tflite/subgraph.h"
#include "frontends/tflite/tensors.h"
#include "import/foreign_files.h"
#include "import/unnamed_axes.h"
#include "rewrite/sweep.h"
#include "support/text.h"
#include "support/unique_names.h"

namespace graphmill {
namespace from_tflite {
namespace {

struct Ports {
  Texts names;
  Ints tensors;
};

struct Interface {
  int64_t subgraph = 0;
  Ports inputs;
  Ports outputs;
};

Ports sorted_by_name(const flatbuffers::Vector<flatbuffers::Offset<tflite::Port>>* given) {
  std::map<std::string, int64_t> tensors;
  for (int64_t i = 0; i < size_of(given); ++i) {
    const tflite::Port& port = element(given, i, "port");
    require(tensors.emplace(text_of(port.name()), port.tensor()).second, "the signature has {} twice",
            quote(text_of(port.name())));
  }
  return {map(tensors, [](const auto& entry) { return entry.first; }),
          map(tensors, [](const auto& entry) { return entry.second; })};
}

/// A tensor's name may be empty, or that of another.
Ports named_after_tensors(const tflite::SubGraph& graph, const Ints& tensors, const std::string& fallback) {
  UniqueNames names;
  const auto name = [&](int64_t index) {
    const std::string own = text_of(element(graph.tensors(), index, "tensor").name());
    return names.claim(own.empty() ? fallback : own);
  };
  return {map(tensors, name), tensors};
}

Interface interface_of(const tflite::Model& model, const Settings& flags) {
  const auto signature = [&](int64_t i) { return &element(model.signatures(), i, "signature"); };
  const Texts keys = map(iota(0, size_of(model.signatures())), [&](int64_t i) { return text_of(signature(i)->key()); });
  if (const auto chosen = from_tensorflow::chosen_signature(keys, flags)) {
    const tflite::Signature& found = *signature(static_cast<int64_t>(*chosen));
    return {found.subgraph(), sorted_by_name(found.inputs()), sorted_by_name(found.outputs())};
  }
  const tflite::SubGraph& graph = element(model.subgraphs(), 0, "subgraph");
  return {0, named_after_tensors(graph, ints_of(graph.inputs()), "input"),
          named_after_tensors(graph, ints_of(graph.outputs()), "output")};
}

bool is_tflite(const Path& /*model*/, std::string_view head) { return head.size() >= 8 && head.substr(4, 4) == "TFL3"; }

Program load(const Path& path, InputShapes& shapes, const ImportContext& context) {
  if (is_directory(path) || !is_tflite(path, InputFile(path).text(0, 8))) refuse_foreign_file(path, "a TFLite model");
  const ModelFile file(path);
  const auto [index, inputs, outputs] = interface_of(file.model(), context.flags);
  const tflite::SubGraph& graph = element(file.model().subgraphs(), index, "subgraph");
  const Types types =
      map(inputs.tensors, [&](int64_t i) { return declared_type(element(graph.tensors(), i, "tensor")); });

  Program program;
  Builder builder(program);
  Import import{&file, &builder};
  import.value_names.insert(inputs.names.begin(), inputs.names.end());
  const Exprs arguments = add_inputs_with_unnamed_axes(builder, shapes, inputs.names, types);
  const Items results = Subgraph(import, index).run(inputs.tensors, arguments, outputs.tensors);
  program.set_outputs(map(iota(0, std::ssize(results)), [&](int64_t i) {
    return Program::Output{outputs.names[i],
                           at("the output " + quote(outputs.names[i]), [&] { return results[i].tensor().get(); })};
  }));
  remove_dead_code(program);
  if (import.has_states) {
    context.log.warn("the recurrent layers start from zeros on every call, as TFLite's do after reset_all_variables()");
  }
  return program;
}

}  // namespace
}  // namespace from_tflite

Frontend tflite_frontend() {
  return {
      .name = "tflite",
      .description = "A TensorFlow Lite (LiteRT) model",
      .recognises = from_tflite::is_tflite,
      .load = from_tflite::load,
      .flags = {from_tensorflow::signature_flag()},
  };
}

}  // namespace graphmill
