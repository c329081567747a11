#include "ops/algebra.h"
#include "ops/resize.h"
#include "ops/shaping.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

/// What `y` is made from, if that is by repeating each element along `axis`; and how often.
std::optional<std::pair<Expr, int64_t>> as_repetition(const Expr& y, int64_t axis) {
  const Op* merge = y.made_by(ops::reshape);
  const Op* copy = merge ? merge->operand(0)->producer() : nullptr;
  if (!copy || !(copy->is(ops::tile) || copy->is(ops::broadcast_to)) || !is_view(copy->operand(0)->producer()))
    return {};
  const Expr x = y.builder().use(copy->operand(0)->producer()->operand(0));
  if (x.rank() != y.rank() || copy->result().rank() != x.rank() + 1) return {};
  const Dim times = copy->result().shape()[axis + 1];
  const auto with_axis = [&](const Dim& size) {
    return joined(joined(sublist(x.shape(), 0, axis + 1), {size}), sublist(x.shape(), axis + 1));
  };
  Shape merged = x.shape();
  merged[axis] = merged[axis] * times;
  if (copy->shape() != with_axis(1) || copy->result().shape() != with_axis(times) || y.shape() != merged) return {};
  return std::pair(x, times.value());
}

Expr as_resize(Match& match) {
  const Expr y = match.use(&match->result());
  if (y.rank() != 4 || !is_float(y.dtype())) return {};
  const auto columns = as_repetition(y, 2);
  const auto rows = columns ? as_repetition(columns->first, 1) : std::nullopt;
  constexpr int64_t most_times = 64;  // far below where a coordinate could round to its neighbour
  if (!rows || std::min(rows->second, columns->second) < 1 || std::max(rows->second, columns->second) > most_times)
    return {};
  const Tensor scales = Tensor::vector(Ints{rows->second, columns->second}).cast(DType::Float32);
  const Expr larger = ops::resize({retransposed(rows->first, {0, 3, 1, 2}), scales}, {{"axes", Ints{2, 3}}});
  return transposed(larger, {0, 2, 3, 1});
}

}  // namespace

/// repeat(repeat(image, axis 1), axis 2)  =>  resize(image), where a repeat is reshape(tile(expand_dims(x)))
Pass fuse_upsampling() {
  return rewrite("fuse_upsampling", "Recognises nearest-neighbour upsampling spelled as tiles, with the channels last.",
                 {{"reshape(tile() | broadcast_to())", as_resize}});
}

}  // namespace graphmill::passes
