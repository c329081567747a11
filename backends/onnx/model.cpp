#include "backends/onnx/model.h"

#include "backends/onnx/graph.h"
#include "formats/binary/wire_format.h"
#include "formats/onnx/model.h"
#include "formats/onnx/tensor_proto.h"
#include "support/text.h"
#include "support/version.h"
#include "tensor/stream.h"

namespace graphmill::to_onnx {
namespace {

/// Smaller tensors stay in the message, where shape inference can read them.
constexpr int64_t least_streamed = 1024;
constexpr std::uint64_t largest_message = INT32_MAX;

int64_t ir_version(int64_t opset) {
  constexpr auto first_opsets = std::to_array<int64_t>({15, 19, 21, 23, 24, 25});  // of the versions after 7
  return 7 + std::ranges::count_if(first_opsets, [&](int64_t first) { return opset >= first; });
}

void add_entry(onnx::StringStringEntryProto& entry, const std::string& key, const std::string& value) {
  entry.set_key(key);
  entry.set_value(value);
}

void write_header(onnx::ModelProto& model, const Program& program, int64_t opset,
                  const std::set<std::string>& domains) {
  model.set_ir_version(ir_version(opset));
  model.set_producer_name("graphmill");
  model.set_producer_version(std::string(version()));
  model.add_opset_import()->set_version(opset);
  for (const std::string& domain : domains) {
    onnx::OperatorSetIdProto& import = *model.add_opset_import();
    import.set_domain(domain);
    import.set_version(noted_number(program, onnx_opset_key(domain)).value_or(1));
  }
  if (const auto model_version = noted_number(program, "version")) model.set_model_version(*model_version);
  for (const auto& [key, value] : program.metadata) {
    if (key == "description") model.set_doc_string(value);
    if (!key.starts_with(onnx_opset_key())) add_entry(*model.add_metadata_props(), key, value);
  }
}

void write_external(onnx::GraphProto& graph, const std::vector<Initialiser>& weights, const Path& path) {
  constexpr std::uint64_t page = 4096;  // so that a runtime can map them
  std::vector<Placement> placements;
  std::uint64_t end = 0;
  for (const auto& [name, constant] : weights) {
    const std::uint64_t offset = (end + page - 1) / page * page;
    onnx::TensorProto& tensor = *graph.add_initializer();
    describe_tensor_proto(tensor, name, constant);
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    add_entry(*tensor.add_external_data(), "location", path.filename().string());
    add_entry(*tensor.add_external_data(), "offset", std::to_string(offset));
    add_entry(*tensor.add_external_data(), "length", std::to_string(constant.packed_size()));
    placements.push_back({constant, offset});
    end = offset + constant.packed_size();
  }
  const OutputFile file(path);
  file.reserve(end);
  stream_constants(placements, file);
}

/// What comes before the elements of a weight that is appended to a graph's bytes.
std::string weight_header(const Initialiser& weight) {
  const std::uint64_t length = weight.constant.packed_size();
  onnx::TensorProto tensor;
  describe_tensor_proto(tensor, weight.name, weight.constant);
  const std::string fields =
      tensor.SerializeAsString() + wire::field_header(onnx::TensorProto::kRawDataFieldNumber, length);
  return wire::field_header(onnx::GraphProto::kInitializerFieldNumber, fields.size() + length) + fields;
}

std::uint64_t inline_size(const onnx::GraphProto& graph, const std::vector<Initialiser>& weights) {
  std::uint64_t size = graph.ByteSizeLong();
  for (const Initialiser& weight : weights) size += weight_header(weight).size() + weight.constant.packed_size();
  return size;
}

void write_inline(const onnx::ModelProto& header, const onnx::GraphProto& graph,
                  const std::vector<Initialiser>& weights, const Path& path) {
  const std::uint64_t graph_size = inline_size(graph, weights);
  require(graph_size < largest_message, "the graph has more than 2 GB besides its weights");
  const std::string start =
      header.SerializeAsString() + wire::field_header(onnx::ModelProto::kGraphFieldNumber, graph_size);
  const OutputFile file(path);
  file.reserve(start.size() + graph_size);
  std::uint64_t end = 0;
  const auto append = [&](const std::string& bytes) { file.write(std::exchange(end, end + bytes.size()), bytes); };
  append(start + graph.SerializeAsString());
  std::vector<Placement> placements;
  for (const Initialiser& weight : weights) {
    append(weight_header(weight));
    placements.push_back({weight.constant, std::exchange(end, end + weight.constant.packed_size())});
  }
  stream_constants(placements, file);
}

}  // namespace

std::optional<int64_t> noted_number(const Program& program, const std::string& key) {
  return program.metadata.contains(key) ? parse_integer(program.metadata.at(key)) : std::nullopt;
}

void write_model(const Program& program, const Target& target, const Path& output, bool wants_external_data) {
  const int64_t source_opset = noted_number(program, onnx_opset_key()).value_or(target.opset());
  program.body().walk([&](const Op& op) { target.expect_same_meaning(op, source_opset); });
  google::protobuf::Arena arena;
  auto& graph = *google::protobuf::Arena::Create<onnx::GraphProto>(&arena);
  const Needs needs = write_graph(program, target, graph);
  std::vector<Initialiser> weights;
  for (const Initialiser& initialiser : needs.initialisers) {
    if (initialiser.constant.packed_size() >= least_streamed) {
      weights.push_back(initialiser);
    } else {
      write_tensor_proto(*graph.add_initializer(), initialiser.name, initialiser.constant);
    }
  }
  onnx::ModelProto header;
  write_header(header, program, target.opset(), needs.domains);
  constexpr std::uint64_t margin = 1 << 20;  // for the framing, and what a runtime adds before it saves the model again
  const bool is_too_large = header.ByteSizeLong() + inline_size(graph, weights) + margin > largest_message;
  if ((wants_external_data || is_too_large) && !weights.empty()) {
    write_external(graph, std::exchange(weights, {}), Path(output) += ".data");
  }
  write_inline(header, graph, weights, output);
}

}  // namespace graphmill::to_onnx
