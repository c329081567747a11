#include "tensor/sparse.h"

#include <algorithm>

namespace graphmill::deferred {
namespace {

class Sparse final : public Constant::Source {
 public:
  Sparse(Tensor values, Ints positions) : values_(std::move(values)), positions_(std::move(positions)) {}

  void read(int64_t first, int64_t count, std::byte* out) const override {
    const int64_t width = byte_width(values_.dtype());
    std::fill_n(out, count * width, std::byte{});
    for (auto i = std::ranges::lower_bound(positions_, first); i != positions_.end() && *i < first + count; ++i) {
      std::copy_n(values_.bytes().data() + (i - positions_.begin()) * width, width, out + (*i - first) * width);
    }
  }

 private:
  Tensor values_;
  Ints positions_;
};

}  // namespace

Constant sparse(Tensor values, Ints positions, Ints shape) {
  require(std::ranges::is_sorted(positions), "the indices do not ascend");
  const DType dtype = values.dtype();
  return {dtype, std::move(shape), std::make_shared<Sparse>(std::move(values), std::move(positions))};
}

}  // namespace graphmill::deferred
