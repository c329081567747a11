#include "backends/coreml/program/forms.h"
#include "ops/algebra.h"
#include "ops/linear.h"
#include "ops/normalisation.h"

namespace graphmill::to_coreml {
namespace {

bool multiplies_vectors(const Op& op) { return op.rank("x") == 1 || op.rank("y") == 1; }

void matmul_form(Call& call) {
  require(!multiplies_vectors(*call), "Core ML needs matrices");
  call.pass_all();
  call.copy({"transpose_x", "transpose_y"});
}

Exprs matmul_of_matrices(Rewriter& op) {
  if (!multiplies_vectors(*op)) return {};
  const bool is_row = op->rank("x") == 1;
  const bool is_column = op->rank("y") == 1;
  const Expr product = ops::matmul(
      {is_row ? unsqueezed(op["x"], {0}) : op["x"], is_column ? unsqueezed(op["y"], {1}) : op["y"]},
      {{"transpose_x", !is_row && op->flag("transpose_x")}, {"transpose_y", !is_column && op->flag("transpose_y")}});
  return squeezed(product, joined(Ints(is_row ? 1 : 0, -2), Ints(is_column ? 1 : 0, -1)));
}

void linear_form(Call& call) {
  call.need_floats();
  call.pass_all_with_weights();
  if (!call->has("bias"))
    call.set_constant("bias", Tensor(stored_type(call->dtype()), {call->shape("weight")[0].value()}));
}

/// At rank 5, `batch_norm` crashes on a device.
void channel_norm_form(Call& call) {
  call.need_rank(3, 4);
  call.pass_all_with_weights();
  call.copy({"epsilon"});
}

void layer_norm_form(Call& call) {
  call.pass_all_with_weights();
  call.set("axes", iota(call->axis(), call->rank()));
  call.copy({"epsilon"});
}

Exprs affine_apart(Rewriter& op) {
  if (!op["gamma"] && !op["beta"]) return {};
  return affine(op.rebuild({{"gamma", {}}, {"beta", {}}})[0], op["gamma"], op["beta"]);
}

/// A batch norm that normalises nothing scales and shifts the channels in one op.
Exprs group_norm_with_batch_norm(Rewriter& op) {
  if (!op["gamma"] || !op["beta"] || op->rank() < 3 || op->rank() > 4) return {};
  const Shape channels = op->shape("gamma");
  return ops::batch_norm({op.rebuild({{"gamma", {}}, {"beta", {}}})[0], full(op, channels, 0, op->dtype()),
                          full(op, channels, 1, op->dtype()), op["gamma"], op["beta"]},
                         {{"epsilon", 0.0}});
}

void local_response_form(Call& call) {
  call.need_rank(3, 4);
  require(call->integer("size") % 2 == 1, "Core ML does not say where a window of even size lies");
  call.pass("x");
  call.copy({"size", "alpha", "beta", "k"});
}

/// What the query must be multiplied by, since Core ML's attention has no scale of its own.
double extra_scale(const Op& op) {
  if (op.real("scale") == 0) return 1;
  const double factor = op.real("scale") * std::sqrt(op.type().dim(-1).value());
  constexpr double rounding_of_float32 = 3e-7;
  return std::abs(factor - 1) < rounding_of_float32 ? 1 : factor;
}

Shape batch_of(const Type& type) { return sublist(type.shape(), 0, -2); }

/// With a mask whose shape is flexible, Core ML's attention fails on a device.
bool suits_attention(const Op& op) {
  const bool has_fixed_lengths = op.type().dim(-2).is_constant() && op.type("key").dim(-2).is_constant();
  return op.rank() >= 3 && batch_of(op.type()) == batch_of(op.result().type()) &&
         (!op.has("attn_mask") || op.type("attn_mask").is_fixed()) &&
         (has_fixed_lengths || !(op.has("attn_mask") || op.flag("is_causal")));
}

bool is_plain_attention(const Op& op) {
  const bool mask_fits =
      !op.has("attn_mask") || (op.rank("attn_mask") >= 2 && op.type("attn_mask").dim(-1) == op.type("key").dim(-2));
  return mask_fits && !op.flag("is_causal") && extra_scale(op) == 1 &&
         batch_of(op.type("key")) == batch_of(op.type()) && batch_of(op.type("value")) == batch_of(op.type());
}

void attention_form(Call& call) {
  call.need(Target::IOS18);
  require(suits_attention(*call) && is_plain_attention(*call), "Core ML has only the plain form of attention");
  call.pass_all();
}

/// Gives the query its scale, each head its own keys and values, and the mask all that is to be hidden.
Exprs as_plain_attention(Rewriter& op) {
  const Expr query = op["query"];
  const auto differs_in_heads_alone = [&](std::string_view name) {
    return sublist(op->shape(name), 0, -3) == sublist(query.shape(), 0, -3) && op->rank(name) == query.rank() &&
           op[name].dim(-3).is_constant() && query.dim(-3).is_constant();
  };
  if (!suits_attention(*op) || is_plain_attention(*op) || !differs_in_heads_alone("key") ||
      !differs_in_heads_alone("value"))
    return {};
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

}  // namespace

void add_layer_forms(Forms& forms) {
  forms.add({ops::matmul}, matmul_form);
  forms.add({ops::linear}, linear_form);
  forms.add({ops::batch_norm, ops::instance_norm}, channel_norm_form);
  forms.add({ops::layer_norm}, layer_norm_form);
  forms.add({ops::local_response_norm}, local_response_form);
  forms.add({ops::scaled_dot_product_attention}, attention_form);

  forms.add_lowering({ops::matmul}, matmul_of_matrices);
  forms.add_lowering({ops::layer_norm}, affine_apart);
  forms.add_lowering({ops::group_norm}, group_norm_with_batch_norm);
  if (forms.target() >= Target::IOS18) forms.add_lowering({ops::scaled_dot_product_attention}, as_plain_attention);
}

}  // namespace graphmill::to_coreml
