#include "lower/attention.h"

#include "ops/algebra.h"
#include "ops/linear.h"

namespace graphmill::lowering {
namespace {

/// What the query must be multiplied by for the default scale to do.
double extra_scale(const Op& op) {
  if (op.real("scale") == 0) return 1;
  const double factor = op.real("scale") * std::sqrt(op.type().dim(-1).value());
  constexpr double rounding_of_float32 = 3e-7;
  return std::abs(factor - 1) < rounding_of_float32 ? 1 : factor;
}

}  // namespace

Shape batch_of(const Type& type) { return sublist(type.shape(), 0, -2); }

bool is_plain_attention(const Op& op) {
  const bool mask_fits =
      !op.has("attn_mask") || (op.rank("attn_mask") >= 2 && op.type("attn_mask").dim(-1) == op.type("key").dim(-2));
  return mask_fits && !op.flag("is_causal") && extra_scale(op) == 1 &&
         batch_of(op.type("key")) == batch_of(op.type()) && batch_of(op.type("value")) == batch_of(op.type());
}

Exprs as_plain_attention(Rewriter& op) {
  const Expr query = op["query"];
  const auto differs_in_heads_alone = [&](std::string_view name) {
    return sublist(op->shape(name), 0, -3) == sublist(query.shape(), 0, -3) && op->rank(name) == query.rank() &&
           op[name].dim(-3).is_constant() && query.dim(-3).is_constant();
  };
  if (is_plain_attention(*op) || !differs_in_heads_alone("key") || !differs_in_heads_alone("value")) return {};
  const auto for_each_head = [&](const Expr& x) { return repeated(x, -3, query.dim(-3) / x.dim(-3)); };
  const Dim keys = op["key"].dim(-2);
  Expr mask = op["attn_mask"] ? expanded(op["attn_mask"], {1, keys}) : Expr();
  if (op->flag("is_causal")) {
    const Expr is_past = positions(op, keys) <= unsqueezed(positions(op, query.dim(-2)), {1});
    mask = !mask ? is_past : mask.dtype() == DType::Bool ? mask & is_past : ops::select(is_past, mask, -HUGE_VAL);
  }
  return ops::scaled_dot_product_attention(extra_scale(*op) == 1 ? query : query * extra_scale(*op),
                                           for_each_head(op["key"]), for_each_head(op["value"]), mask);
}

}  // namespace graphmill::lowering
