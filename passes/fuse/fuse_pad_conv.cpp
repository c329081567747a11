#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/window.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Exprs conv_with_padding(Match& match) {
  const Op& pad = match.op("padded");
  if (pad.text("mode") != "constant" || match->text("pad_type") != "custom") return {};
  const Op* turn = match["input"].made_by(ops::transpose);
  const Ints perm = turn ? ops::permutation(*turn) : iota(0, match->rank());
  const Ints amounts = pad.ints("pad");
  const ops::Window window = ops::window_of(*match);
  Ints total;
  for (const int64_t axis : iota(0, std::ssize(perm))) {
    const int64_t before = amounts[2 * perm[axis]];
    const int64_t after = amounts[2 * perm[axis] + 1];
    if (before < 0 || after < 0 || (axis < 2 && before + after > 0)) return {};
    if (axis >= 2) total = joined(total, fixed({window.before[axis - 2] + before, window.after[axis - 2] + after}));
  }
  return match.rebuild({{"x", transposed(match["x"], perm)}}, {{"pad", total}});
}

Exprs conv_with_less_padding(Match& match) {
  const Op& conv = match.op("conv");
  const Op* turn = match["y"].made_by(ops::transpose);
  const Ints perm = turn ? ops::permutation(*turn) : iota(0, match->rank());
  const std::vector<ops::SliceRange> ranges = picked(ops::slice_ranges(*match), ops::inverse_permutation(perm));
  const ops::Window window = ops::window_of(conv);
  Ints total;
  for (const int64_t axis : iota(0, std::ssize(perm))) {
    const auto& [begin, count, step] = ranges[axis];
    const Dim rest = conv.result().shape()[axis] - begin - count;
    const bool is_whole = begin == 0 && rest == 0;
    if (step != 1 || surely_at_most(count, 0) || (!is_whole && (axis < 2 || window.strides[axis - 2] != 1))) return {};
    if (axis >= 2) total = joined(total, fixed({window.before[axis - 2] - begin, window.after[axis - 2] - rest}));
  }
  if (std::ranges::min(total) < 0) return {};
  match.set_origin(conv.shared_origin());
  const Attributes attributes = updated(conv.attributes(), {{"pad", total}, {"pad_type", "custom"}});
  return transposed(match.build(ops::conv, conv.operands(), attributes), perm);
}

}  // namespace

/// conv(pad(x, zeros))  =>  conv(x, with more padding)
/// conv(x)[..., 1:-1]  =>  conv(x, with less padding)
Pass fuse_pad_conv() {
  return rewrite("fuse_pad_conv",
                 "Lets a conv do the zero padding that comes before it, and the cropping that comes after it.",
                 {{"conv(input: (transpose?(padded: pad(x, $amounts, none | 0))))", conv_with_padding},
                  {"slice_by_index(y: (transpose?(conv: conv())))", conv_with_less_padding}});
}

}  // namespace graphmill::passes
