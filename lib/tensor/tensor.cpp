#include "tensor/tensor.h"

#include <cstring>

#include "support/error.h"
#include "support/parallel.h"
#include "support/platform/system.h"
#include "support/text.h"

namespace graphmill {
namespace {

std::shared_ptr<std::byte[]> allocate(DType dtype, const Ints& shape) {
  // The system would grant an absurd request and kill the process later.
  static const int64_t memory = platform::physical_memory();
  const int64_t size = element_count(shape) * byte_width(dtype);
  if (size > memory) fail("a tensor {}{} takes {}, more than this machine has", dtype, shape, human_bytes(size));
  return std::shared_ptr<std::byte[]>(new std::byte[size]);  // make_shared would not align it for wider types
}

}  // namespace

int64_t element_count(const Ints& shape) {
  constexpr int64_t most = int64_t{1} << 56;
  int64_t nonzero = 1;
  for (const int64_t size : shape) {
    require(size >= 0, "the shape {} has a negative size", shape);
    require(!__builtin_mul_overflow(nonzero, std::max<int64_t>(size, 1), &nonzero) && nonzero <= most,
            "the shape {} has too many elements", shape);
  }
  return contains(shape, 0) ? 0 : nonzero;
}

Tensor::Tensor(DType dtype, Ints shape, std::shared_ptr<std::byte[]> bytes)
    : dtype_(dtype), shape_(std::move(shape)), size_(element_count(shape_)), bytes_(std::move(bytes)) {}

Tensor::Tensor(DType dtype, Ints shape) : Tensor(uninitialised(dtype, std::move(shape))) {
  std::ranges::fill(bytes(), std::byte{0});
}

Tensor Tensor::uninitialised(DType dtype, Ints shape) {
  auto bytes = allocate(dtype, shape);
  return {dtype, std::move(shape), std::move(bytes)};
}

Tensor Tensor::reshaped(Ints shape) const {
  require(element_count(shape) == size_, "cannot reshape {} to {}", shape_, shape);
  return {dtype_, std::move(shape), bytes_};
}

Tensor Tensor::reinterpreted(DType dtype) const {
  assert(byte_width(dtype) == byte_width(dtype_));
  return {dtype, shape_, bytes_};
}

Tensor Tensor::cast(DType dtype, Overflow overflow) const {
  if (dtype == dtype_ && overflow != Overflow::Saturate) return *this;
  Tensor result = uninitialised(dtype, shape_);
  const auto convert = [&](int64_t first, int64_t count) {
    convert_elements(dtype_, bytes_.get() + first * byte_width(dtype_), dtype,
                     result.bytes_.get() + first * byte_width(dtype), count, overflow);
  };
  parallel_stretches(size_, convert, 1 << 18);
  return result;
}

Tensor Tensor::copy() const {
  Tensor result = uninitialised(dtype_, shape_);
  std::ranges::copy(bytes(), result.bytes().begin());
  return result;
}

bool operator==(const Tensor& a, const Tensor& b) {
  return a.dtype_ == b.dtype_ && a.shape_ == b.shape_ &&
         std::memcmp(a.bytes_.get(), b.bytes_.get(), a.bytes().size()) == 0;
}

}  // namespace graphmill
