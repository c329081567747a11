#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/window.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Ints permutation_of(const Expr& x) {
  return x.made_by(ops::transpose) ? ops::permutation(*x->producer()) : iota(0, x.rank());
}

Expr dilated(Match& match) {
  const Op& conv = match.op("conv");
  const Ints block = match->ints("block_shape");
  const Ints perm = permutation_of(match["image"]);
  if (block != match.op("batched").ints("block_shape") || perm[0] != 0) return {};
  if (permutation_of(match["y"]) != ops::inverse_permutation(perm)) return {};
  const Ints factors = picked(joined({1}, block), perm);
  const ops::Window window = ops::window_of(conv);
  const Shape none(window.kernel.size(), 0);
  if (factors[1] != 1 || window.strides != Ints(none.size(), 1) || window.before != none || window.after != none)
    return {};
  const Ints dilations =
      map(iota(0, std::ssize(none)), [&](int64_t i) { return window.dilations[i] * factors[i + 2]; });
  match.set_origin(conv.shared_origin());
  const Expr y = ops::conv({retransposed(match["x"], perm), match["weight"], match["bias"]},
                           {{"dilations", dilations}, {"groups", conv.integer("groups")}});
  return transposed(y, ops::inverse_permutation(perm));
}

}  // namespace

/// batch_to_space(conv(space_to_batch(x)))  =>  conv(x, dilated by the block)
Pass fuse_dilated_conv() {
  return rewrite("fuse_dilated_conv",
                 "Recognises a dilated convolution spelled with space_to_batch and batch_to_space.",
                 {{"batch_to_space(y: (transpose?(conv: conv(image: (transpose?(batched: space_to_batch*(x))), weight, "
                   "bias))))",
                   dilated}});
}

}  // namespace graphmill::passes
