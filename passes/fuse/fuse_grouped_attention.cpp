#include "ops/algebra.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

/// [batch, heads, length, size], if the operand repeats each head of `spaced`, which is that with an axis of 1 third.
Expr unrepeated(const Expr& operand, const Expr& spaced, const Expr& spread) {
  if (operand.rank() != 4 || spaced.rank() != 5 || spread.rank() != 5 || spaced.dim(2) != 1) return {};
  const Shape heads = picked(spaced.shape(), {0, 1, 3, 4});
  const Shape all_heads{heads[0], heads[1].value() * spread.dim(2).value(), heads[2], heads[3]};
  if (picked(spread.shape(), {0, 1, 3, 4}) != heads || operand.shape() != all_heads) return {};
  return squeezed(spaced, {2});
}

Exprs with_shared_heads(Match& match) {
  const Expr key = unrepeated(match["key"], match["k"], match["keys"]);
  const Expr value = unrepeated(match["value"], match["v"], match["values"]);
  if (!key || !value || key.dim(1) != value.dim(1) || match["query"].dim(-3) != match["key"].dim(1)) return {};
  return match.rebuild({{"key", key}, {"value", value}});
}

}  // namespace

/// attention(query, each head of key repeated, each head of value repeated)  =>  attention(query, key, value)
Pass fuse_grouped_attention() {
  return rewrite("fuse_grouped_attention",
                 "Lets attention share the heads of keys and values, instead of copying them.",
                 {{"scaled_dot_product_attention(query, key: reshape(keys: (broadcast_to(k) | tile(k))), "
                   "value: reshape(values: (broadcast_to(v) | tile(v))))",
                   with_shared_heads}});
}

}  // namespace graphmill::passes
