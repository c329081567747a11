#include "tensor/stream.h"

#include "tensor/parallel.h"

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

}  // namespace graphmill
