#include "frontends/onnx/weights.h"

#include <onnx/onnx_pb.h>

#include <array>
#include <cstring>

#include "formats/binary/wire_format.h"
#include "formats/onnx/tensor_proto.h"
#include "import/protobuf_scanner.h"
#include "support/text.h"
#include "tensor/deferred.h"
#include "tensor/sparse.h"

namespace graphmill::from_onnx {
namespace {

constexpr auto fields_to_weights = std::to_array<wire::Field>({
    {"Model", 7, "Graph"},
    {"Model", 25, "Function"},
    {"Function", 7, "Node"},
    {"Graph", 1, "Node"},
    {"Graph", 5, "Tensor"},
    {"Node", 5, "Attribute"},
    {"Attribute", 5, "Tensor"},
    {"Attribute", 6, "Graph"},
    {"Tensor", 9},
    {"Tensor", 4},  // packed `float_data` has the bytes of `raw_data`
});

/// The key of an `external_data` entry whose value is an offset into the model's own file.
constexpr std::string_view left_in_place = "graphmill.offset";

std::string external_data_fields(std::uint64_t offset, std::uint64_t length) {
  const auto entry = [](std::string_view key, std::uint64_t value) {
    return wire::field(13, wire::field(1, key) + wire::field(2, std::to_string(value)));
  };
  return entry(left_in_place, offset) + entry("length", length);
}

/// `indices` are flat already, or one row of coordinates for each value.
Ints flat_positions(const Tensor& indices, const Ints& shape) {
  const Ints sizes = indices.rank() == 1 ? Ints{element_count(shape)} : shape;
  const Ints coordinates = indices.values<int64_t>();
  Ints positions(indices.shape()[0]);
  for (std::size_t i = 0; i < coordinates.size(); ++i) {
    const int64_t size = sizes[i % sizes.size()];
    require(coordinates[i] >= 0 && coordinates[i] < size, "the index {} is out of range", coordinates[i]);
    positions[i / sizes.size()] = positions[i / sizes.size()] * size + coordinates[i];
  }
  return positions;
}

const std::string* entry(const onnx::TensorProto& tensor, std::string_view key) {
  const auto found = std::ranges::find_if(tensor.external_data(), [&](const auto& e) { return e.key() == key; });
  return found == tensor.external_data().end() ? nullptr : &found->value();
}

int64_t number(const onnx::TensorProto& tensor, std::string_view key, int64_t fallback) {
  const std::string* text = entry(tensor, key);
  const int64_t value = text ? parse_integer(*text).value_or(-1) : fallback;
  if (value < 0) fail("the {} {} is not a number of bytes", key, quote(*text));
  return value;
}

}  // namespace

std::string without_weights(const InputFile& file) {
  return wire::without_weights(file, {"an ONNX model", "Model", fields_to_weights, external_data_fields});
}

std::shared_ptr<const InputFile> Weights::open(const std::string& location) {
  std::shared_ptr<const InputFile>& file = external_[location];
  if (file) return file;
  const Path path = side_file_of(model_->path(), location);
  std::error_code ignored;
  require(std::filesystem::exists(path, ignored), "its elements are in {}, which is missing; copy it beside the model",
          quote(location));
  on_open(path);
  return file = InputFile::open(path);
}

Constant Weights::read_elsewhere(const onnx::TensorProto& tensor) {
  const DType dtype = dtype_from_onnx(tensor.data_type());
  const Ints shape(tensor.dims().begin(), tensor.dims().end());
  const int64_t needed = packed_size(dtype, element_count(shape));
  const int64_t length = number(tensor, "length", needed);
  const bool is_external = tensor.data_location() == onnx::TensorProto::EXTERNAL;
  require(length == needed || (is_external && length == 0), "has {} bytes, but {}{} needs {}", length, dtype, shape,
          needed);
  if (!is_external) return deferred::in_file(model_, number(tensor, left_in_place, 0), dtype, shape);
  const std::string* location = entry(tensor, "location");
  require(location != nullptr, "its elements are external, but it does not say where");
  return deferred::in_file(open(*location), number(tensor, "offset", 0), dtype, shape);
}

Constant Weights::read(const onnx::TensorProto& tensor) {
  const bool holds_elements = tensor.data_location() != onnx::TensorProto::EXTERNAL && !entry(tensor, left_in_place);
  if (holds_elements) return read_tensor_proto(tensor);
  return at([&] { return "tensor " + quote(tensor.name()); }, [&] { return read_elsewhere(tensor); });
}

Constant Weights::read(const onnx::SparseTensorProto& tensor) {
  return at("sparse tensor " + quote(tensor.values().name()), [&] {
    const Ints shape(tensor.dims().begin(), tensor.dims().end());
    const Tensor values = read(tensor.values()).load();
    const Tensor indices = tensor.has_indices() ? read(tensor.indices()).load() : Tensor(DType::Int64, {0});
    require(indices.shape() == Ints{values.size()} || indices.shape() == Ints{values.size(), std::ssize(shape)},
            "indices of shape {} do not fit {} values", indices.shape(), values.size());
    element_count(shape);  // refuses sizes that would overflow
    return deferred::sparse(values, flat_positions(indices, shape), shape);
  });
}

}  // namespace graphmill::from_onnx
