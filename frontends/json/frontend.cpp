#include "convert/frontend.h"

#include "formats/json/graph.h"
#include "frontends/json/reader.h"

namespace graphmill {
namespace {

/// Whatever the encoding, and after any comment. ONNX's own JSON has been recognised before we are asked.
bool recognises(const Path& model, std::string_view head) {
  std::string ascii;
  std::ranges::copy_if(head, std::back_inserter(ascii), [](char c) { return c > ' ' && c <= '~'; });
  const bool starts_as_json = ascii.starts_with("{\"") || ascii.starts_with("{/") || ascii.starts_with('/');
  const bool has_our_key = lower_case(ascii).find("\"graphmill\":") != std::string::npos;
  return (starts_as_json && has_our_key) || lower_case(model.extension().string()) == ".json";
}

NamedConstants read_weights(const JsonNode& graph, const Path& model, const ImportContext& context) {
  const auto name = graph.find("weights");
  if (!name) return {};
  const std::string relative = name->string();
  const Path file = name->blame([&] { return side_file_of(model, relative); });
  context.note_side_file(file);
  return name->blame([&] { return read_safetensors(file); });
}

Model load(const Path& model, InputShapes& shapes, const ImportContext& context) {
  const JsonNode graph = JsonNode::read(model, ExitStatus::BadModel);
  const auto version = graph.find("graphmill");
  if (!version) graph.fail("this is not a graph: it lacks \"graphmill\": 1 (docs/reference/json-graphs.md)");
  if (version->integer() < 1 || version->integer() > json_graph_version)
    version->fail("this release reads versions 1 to {} of the format, not {}", json_graph_version, version->integer());
  return from_json::read_graph(graph, read_weights(graph, model, context), shapes, context);
}

}  // namespace

Frontend json_frontend() {
  return {.name = "json", .description = "A graph in graphmill's JSON format", .recognises = recognises, .load = load};
}

}  // namespace graphmill
