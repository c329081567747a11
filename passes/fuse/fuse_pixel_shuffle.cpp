#include "ops/layout.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Expr as_shuffle(Match& match) {
  const Ints perm = ops::permutation(match.op("turned"));
  const bool to_space = perm == Ints{0, 1, 4, 2, 5, 3} || perm == Ints{0, 3, 4, 1, 5, 2};
  if (!to_space && perm != Ints{0, 1, 3, 5, 2, 4} && perm != Ints{0, 3, 5, 1, 2, 4}) return {};
  const bool channel_first = perm[1] == 1;
  const Shape& wide = match[to_space ? "turned" : "cut"].shape();  // [n, c, h, block row, w, block column]
  if (wide[3] != wide[5] || wide[3].value() < 2) return {};
  const Shape source = to_space ? Shape{wide[0], wide[1] * wide[3] * wide[5], wide[2], wide[4]}
                                : Shape{wide[0], wide[1], wide[2] * wide[3], wide[4] * wide[5]};
  const OpDef& shuffle = to_space ? (channel_first ? ops::pixel_shuffle : ops::depth_to_space)
                                  : (channel_first ? ops::pixel_unshuffle : ops::space_to_depth);
  const Expr x = match["x"];
  // Sizes such as 2 * (h / 2) do not show that they are h.
  const bool fits = x.rank() == 4 && x.dim(0) == source[0] && x.dim(1) == source[1] &&
                    (x.dim(2) == source[2] || x.dim(3) == source[3] ||
                     (!to_space && x.dim(2) / wide[3] == wide[2] && x.dim(3) / wide[5] == wide[4]));
  const Expr y = shuffle({fits ? x : viewed(x, source)}, {{"block_size", wide[3].value()}});
  return viewed(y, match->result().shape());
}

}  // namespace

/// reshape(transpose(reshape(x, [n, c, b, b, h, w])), [n, c, h * b, w * b])  =>  pixel_shuffle(x)
Pass fuse_pixel_shuffle() {
  return rewrite("fuse_pixel_shuffle",
                 "Recognises pixel_shuffle, depth_to_space and their inverses spelled as a transpose of six axes.",
                 {{"reshape(turned: transpose(cut: reshape(x)))", as_shuffle}});
}

}  // namespace graphmill::passes
