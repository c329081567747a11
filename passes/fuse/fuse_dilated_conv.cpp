#include "ops/algebra.h"
#include "ops/batch_blocks.h"
#include "ops/layout.h"
#include "ops/window.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

/// Whether it could as well come before a space_to_batch as after it.
bool keeps_blocks(const Op& op) { return op.is(ops::transpose) ? ops::permutation(op)[0] == 0 : ignores_order(op); }

/// A number for each axis of a chain's source, in the order of the axes of its result.
Ints followed(const Chain& chain, Ints numbers) {
  for (const Op* step : chain.steps) {
    if (step->is(ops::transpose)) numbers = picked(numbers, ops::permutation(*step));
  }
  return numbers;
}

Expr dilated(Match& match) {
  const Chain after(*match->operand(0), [](const Op& op) { return op.result().has_one_use() && keeps_blocks(op); });
  const Op* conv = after.source->producer();
  if (!conv || !conv->is(ops::conv) || !after.source->has_one_use()) return {};
  const Chain before(*conv->operand(0), keeps_blocks);
  const Op* batched = before.source->producer();
  if (!batched || !batched->is(ops::space_to_batch)) return {};

  const Ints factors = followed(before, joined({1}, batched->ints("block_shape")));
  if (factors[1] != 1 || followed(after, factors) != joined({1}, match->ints("block_shape"))) return {};
  // The places within a block are numbered in the order of the axes, so that must be the same at both ends.
  Ints blocked = followed(after, followed(before, iota(0, conv->rank())));
  std::erase_if(blocked, [&](int64_t axis) { return axis == 0 || batched->ints("block_shape")[axis - 1] == 1; });
  const ops::Window window = ops::window_of(*conv);
  const Shape none(window.kernel.size(), 0);
  const bool is_plain = window.strides == Ints(none.size(), 1) && window.before == none && window.after == none;
  if (!is_plain || !std::ranges::is_sorted(blocked)) return {};

  const Ints dilations =
      map(iota(0, std::ssize(none)), [&](int64_t i) { return window.dilations[i] * factors[i + 2]; });
  const Expr x = before.applied_to(match.use(batched->operand(0)));
  match.set_origin(conv->shared_origin());
  return after.applied_to(ops::conv({x, conv->operand("weight"), conv->operand("bias")},
                                    {{"dilations", dilations}, {"groups", conv->integer("groups")}}));
}

}  // namespace

/// batch_to_space(conv(space_to_batch(x)))  =>  conv(x, dilated by the block), also with transposes and quantisers
Pass fuse_dilated_conv() {
  return rewrite("fuse_dilated_conv",
                 "Recognises a dilated convolution spelled with space_to_batch and batch_to_space.",
                 {{"batch_to_space()", dilated}});
}

}  // namespace graphmill::passes
