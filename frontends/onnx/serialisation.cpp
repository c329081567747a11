#include "frontends/onnx/serialisation.h"

#include <google/protobuf/json/json.h>
#include <onnx/defs/parser.h>

#include "formats/binary/protobuf.h"
#include "formats/text/text_file.h"
#include "frontends/onnx/weights.h"
#include "import/protobuf_scanner.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/text.h"

namespace graphmill::from_onnx {
namespace {

namespace protobuf = google::protobuf;

constexpr std::size_t head_size = 4096;

void parse_binary(const InputFile& file, onnx::ModelProto& model) {
  const std::string bytes = without_weights(file);
  require(bytes.size() <= INT32_MAX, "the model has more than 2 GB besides its weights");
  protobuf::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                        static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(wire::deepest_message);
  require(model.ParseFromCodedStream(&stream), "this is not an ONNX model, or it is damaged; copy or export it again");
}

void parse_json(const std::string& text, onnx::ModelProto& model) {
  const auto status = protobuf::json::JsonStringToMessage(text, &model);
  require(status.ok(), "this is not valid ONNX in JSON: {}", printable(status.message()));
}

void parse_onnx_text(const std::string& text, onnx::ModelProto& model) {
  int depth = 0;  // the library's parser recurses
  for (const char c : text) {
    depth = std::max(0, depth + (c == '{' || c == '(' ? 1 : 0) - (c == '}' || c == ')' ? 1 : 0));
    require(depth < wire::deepest_message, "branches and loops are nested too deep");
  }
  try {
    const auto status = onnx::OnnxParser::Parse(model, text.c_str());
    if (!status.IsOK()) throw std::runtime_error(status.ErrorMessage());
  } catch (const std::exception& error) {
    fail("this is not valid ONNX text: {}", printable(error.what()));
  }
}

}  // namespace

std::optional<Serialisation> serialisation_of(std::string_view head) {
  // The field ir_version. A TFLite file or a SavedModel may seem to start with one of 0 or 1.
  if (head.size() > 1 && head[0] == '\x08' && head[1] > 1) return Serialisation::Binary;
  const std::string text = wire::essence(head.substr(0, head_size));
  const auto has = [&](std::string_view word) { return text.find(word) != std::string::npos; };
  if (text.starts_with('{') && (has("\"ir_version\":") || has("\"irVersion\":"))) return Serialisation::Json;
  if (text.starts_with(R"({"graph":{)")) return Serialisation::Json;  // with its keys sorted
  if (text.starts_with("ir_version:") || text.starts_with("graph{") || text.starts_with("opset_import{"))
    return Serialisation::ProtobufText;
  if (text.starts_with('<') && has("opset_import:[")) return Serialisation::OnnxText;
  return std::nullopt;
}

void parse_model(const InputFile& file, onnx::ModelProto& model) {
  switch (serialisation_of(file.text(0, head_size)).value_or(Serialisation::Binary)) {
    case Serialisation::Binary: parse_binary(file, model); break;
    case Serialisation::Json: parse_json(decode_text(file.text()), model); break;
    case Serialisation::ProtobufText: wire::parse_text(decode_text(file.text()), model, "ONNX"); break;
    case Serialisation::OnnxText: parse_onnx_text(decode_text(file.text()), model); break;
  }
  require(model.has_graph(), "this is not an ONNX model: it has no graph");
}

}  // namespace graphmill::from_onnx
