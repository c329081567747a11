#include "tensor/stream.h"

#include <mutex>

#include "support/fingerprint.h"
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

/// Lends out memory for chunks. An allocator would hold on to several large ones for each thread.
class Buffers {
 public:
  void with_one(int64_t size, const std::function<void(std::span<std::byte>)>& work) {
    std::unique_lock lock(mutex_);
    Tensor buffer = idle_.empty() ? Tensor() : idle_.back();
    if (!idle_.empty()) idle_.pop_back();
    lock.unlock();
    if (buffer.size() < size) buffer = Tensor::uninitialised(DType::UInt8, {size});
    work(buffer.bytes().first(size));
    lock.lock();
    idle_.push_back(buffer);
  }

 private:
  std::mutex mutex_;
  std::vector<Tensor> idle_;
};

}  // namespace

void stream_constants(std::span<const Placement> placements, const OutputFile& file, FileHasher* hasher) {
  std::vector<Chunk> chunks;
  for (const Placement& placement : placements) {
    const int64_t size = placement.constant.size();
    const int64_t step = placement.constant.source().chunk_size();
    for (int64_t first = 0; first < size; first += step)
      chunks.push_back({&placement, first, std::min(step, size - first)});
  }
  const auto write = [&](std::uint64_t offset, std::span<const std::byte> bytes) {
    file.write(offset, bytes);
    if (hasher) hasher->add(offset, bytes);
  };
  Buffers buffers;
  parallel_for(std::ssize(chunks), [&](int64_t i) {
    const auto& [placement, first, count] = chunks[i];
    const Constant& constant = placement->constant;
    const std::uint64_t offset = placement->offset + packed_size(constant.dtype(), first);
    if (bit_width(constant.dtype()) < 8) return write(offset, packed(constant.read(first, count)).bytes());
    buffers.with_one(packed_size(constant.dtype(), count), [&](std::span<std::byte> bytes) {
      constant.source().read(chunks[i].first, chunks[i].count, bytes.data());
      write(offset, bytes);
    });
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
