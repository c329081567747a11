#include <ranges>

#include "ops/algebra.h"
#include "ops/resize.h"
#include "ops/shaping.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

/// Reads a value back through repetitions. Ops that ignore the order of elements, such as quantisers, may lie between.
class Repetitions {
 public:
  explicit Repetitions(Value& result) : source_(&result) {}

  /// How often each element is repeated along `axis` by reshape(tile(expand_dims(x))), if that is what comes before.
  std::optional<int64_t> undo(int64_t axis) {
    const Op* merge = step_back();
    const Op* copy = merge && merge->is(ops::reshape) ? step_back() : nullptr;
    const Op* view = copy && (copy->is(ops::tile) || copy->is(ops::broadcast_to)) ? step_back() : nullptr;
    if (!is_view(view) || view->rank() != merge->result().rank() || copy->result().rank() != view->rank() + 1)
      return std::nullopt;
    const Shape& x = view->shape();
    const Dim times = copy->result().shape()[axis + 1];
    const auto with_axis = [&](const Dim& size) {
      return joined(joined(sublist(x, 0, axis + 1), {size}), sublist(x, axis + 1));
    };
    Shape merged = x;
    merged[axis] = merged[axis] * times;
    const bool fits = copy->shape() == with_axis(1) && copy->result().shape() == with_axis(times) &&
                      merge->result().shape() == merged;
    return fits ? std::optional(times.value()) : std::nullopt;
  }

  /// What was repeated, after the ops in between.
  Expr source(Builder& builder) const {
    Expr x = builder.use(source_);
    for (const Chain& chain : chains_ | std::views::reverse) x = chain.applied_to(x);
    return x;
  }

 private:
  const Op* step_back() {
    const Op* op = chains_.emplace_back(*source_, ignores_order).source->producer();
    if (op && op->operand_count() > 0) source_ = op->operand(0);
    return op;
  }

  Value* source_;
  std::vector<Chain> chains_;
};

Expr as_resize(Match& match) {
  constexpr int64_t most_times = 64;  // far below where a coordinate could round to its neighbour
  const int64_t rank = match->result().rank();
  if (rank < 4 || rank > 5 || !is_float(match->dtype())) return {};
  Repetitions repetitions(match->result());
  Ints factors(rank - 2);
  for (int64_t axis = rank - 2; axis > 0; --axis) {
    factors[axis - 1] = repetitions.undo(axis).value_or(0);
    if (factors[axis - 1] < 1 || factors[axis - 1] > most_times) return {};
  }
  const Expr image = moved_axis(repetitions.source(match), -1, 1);
  match.set_origin(match->shared_origin());
  return moved_axis(ops::resize({image, Tensor::vector(factors).cast(DType::Float32)}, {{"axes", iota(2, rank)}}), 1,
                    -1);
}

}  // namespace

/// repeat(repeat(image, axis 1), axis 2)  =>  resize(image), where a repeat is reshape(tile(expand_dims(x)))
Pass fuse_upsampling() {
  return rewrite("fuse_upsampling", "Recognises nearest-neighbour upsampling spelled as tiles, with the channels last.",
                 {{"reshape()", as_resize}});
}

}  // namespace graphmill::passes
