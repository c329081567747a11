#include "ops/layout.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Exprs absorb(Match& match, std::string_view operand, const std::string& flag) {
  const Ints perm = ops::permutation(match.op("turned"));
  if (perm.size() < 2 || perm != matrix_transposition(std::ssize(perm))) return {};
  return match.rebuild({{operand, match["matrix"]}}, {{flag, !match->flag(flag)}});
}

}  // namespace

/// matmul(x, transpose(y, the last two axes))  =>  matmul(x, y, transpose_y)
Pass fuse_transpose_matmul() {
  return rewrite(
      "fuse_transpose_matmul", "Lets a matmul transpose its own operands.",
      {{"matmul(turned: transpose*(matrix), _)", [](Match& match) { return absorb(match, "x", "transpose_x"); }},
       {"matmul(_, turned: transpose*(matrix))", [](Match& match) { return absorb(match, "y", "transpose_y"); }}});
}

}  // namespace graphmill::passes
