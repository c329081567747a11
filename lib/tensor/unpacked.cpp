#include "tensor/unpacked.h"

#include "support/error.h"
#include "tensor/convert.h"

namespace graphmill::deferred {
namespace {

class Unpacked : public Constant::Source {
 public:
  Unpacked(Constant bytes, DType dtype) : bytes_(std::move(bytes)), dtype_(dtype) {}

  void read(int64_t first, int64_t count, std::byte* out) const override {
    const int64_t first_bit = first * bit_width(dtype_);
    const Tensor bytes = bytes_.read(first_bit / 8, packed_size(dtype_, first + count) - first_bit / 8);
    unpack_bits(dtype_, bytes.bytes().data(), first_bit % 8, out, count);
  }

 private:
  Constant bytes_;
  DType dtype_;
};

}  // namespace

Constant unpacked(const Constant& bytes, DType dtype, Ints shape) {
  require(bytes.dtype() == DType::UInt8 && bytes.size() == packed_size(dtype, element_count(shape)),
          "{}{} does not hold {}{}", bytes.dtype(), bytes.shape(), dtype, shape);
  if (dtype == DType::UInt8) return bytes.reshaped(std::move(shape));
  return {dtype, std::move(shape), std::make_shared<Unpacked>(bytes, dtype)};
}

}  // namespace graphmill::deferred
