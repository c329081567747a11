#include "tensor/stream.h"

#include "support/parallel.h"

namespace graphmill {
namespace {

struct Chunk {
  const Placement* placement;
  int64_t first;
  int64_t count;
};

Tensor packed(const Tensor& elements) {
  if (bit_width(elements.dtype()) >= 8) return elements;
  Tensor bytes = Tensor::uninitialised(DType::UInt8, {packed_size(elements.dtype(), elements.size())});
  pack_bits(elements.dtype(), elements.bytes().data(), bytes.bytes().data(), elements.size());
  return bytes;
}

}  // namespace

void stream_constants(std::span<const Placement> placements, const OutputFile& file) {
  std::vector<Chunk> chunks;
  for (const Placement& placement : placements) {
    const int64_t size = placement.constant.size();
    const int64_t step = placement.constant.source().chunk_size();
    for (int64_t first = 0; first < size; first += step)
      chunks.push_back({&placement, first, std::min(step, size - first)});
  }
  parallel_for(std::ssize(chunks), [&](int64_t i) {
    const auto& [placement, first, count] = chunks[i];
    const Constant& constant = placement->constant;
    file.write(placement->offset + packed_size(constant.dtype(), first), packed(constant.read(first, count)).bytes());
  });
}

std::string packed_bytes(const Constant& constant) {
  const Tensor bytes = packed(constant.load());
  return {reinterpret_cast<const char*>(bytes.bytes().data()), bytes.bytes().size()};
}

Tensor from_packed_bytes(std::string_view bytes, DType dtype, Ints shape) {
  const int64_t length = packed_size(dtype, element_count(shape));
  require(std::ssize(bytes) == length, "its data has {} bytes, but the size of {}{} is {}", bytes.size(), dtype, shape,
          length);
  Tensor tensor = Tensor::uninitialised(dtype, std::move(shape));
  const auto* in = reinterpret_cast<const std::byte*>(bytes.data());
  if (bit_width(dtype) < 8) {
    unpack_bits(dtype, in, 0, tensor.bytes().data(), tensor.size());
  } else {  // a file may hold a 2 for true
    convert_elements(dtype == DType::Bool ? DType::UInt8 : dtype, in, dtype, tensor.bytes().data(), tensor.size());
  }
  return tensor;
}

}  // namespace graphmill
