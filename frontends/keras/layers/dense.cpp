#include "frontends/keras/call.h"
#include "ops/einsum.h"
#include "ops/formulas/attention.h"
#include "ops/linear.h"
#include "ops/quantisation.h"
#include "ops/reduction.h"

namespace graphmill::from_keras {
namespace {

/// After `model.quantize("int8")`.
bool is_int8(const Call& call) {
  const Argument policy = call.layer["dtype"];
  const std::string mode = (policy.kind == Argument::Kind::Dictionary ? policy["config"]["mode"] : policy).text("");
  return mode.starts_with("int8");
}

/// Keras stores what it multiplied by.
Expr dequantised(Call& call, const Expr& weight, int64_t axis) {
  return ops::dequantize({weight, 1 / call.weight("scale")}, {{"axis", axis}});
}

/// An int8 Dense also rounds each row of its input, unless it was told to quantise only its weights.
Expr rounded_rows(const Call& call, const Expr& x) {
  const Argument settings = call.layer["quantization_config"]["config"];
  if (settings && !settings["activation_quantizer"]) return x;
  const Expr scale = 127 / (reduced(ops::reduce_max, ops::abs(x), {-1}) + 1e-7);
  return ops::round(x * scale) / scale;
}

Expr dense(Call& call) {
  const bool is_quantised = is_int8(call);
  const Expr kernel = is_quantised ? call.stored_weight("kernel") : call.weight("kernel");
  const Expr bias = call.weight_if(call["use_bias"].flag(true), "bias");
  const Expr y = is_quantised ? ops::matmul(rounded_rows(call, call.floats()), dequantised(call, kernel, 1))
                              : ops::matmul(call.floats(), kernel);
  return activated(call, affine(y, {}, bias));
}

Expr einsum_dense(Call& call) {
  const Expr y = ops::einsum({call.floats(), call.weight("kernel")}, {{"equation", call["equation"].text()}});
  return activated(call, affine(y, {}, call.weight_if(static_cast<bool>(call["bias_axes"]), "bias")));
}

Expr embedding(Call& call) {
  const Expr ids = call.x();
  if (call["mask_zero"].flag()) call.masks = {ops::not_equal(ids, 0)};
  const Expr table = is_int8(call) ? dequantised(call, call.stored_weight("embeddings"), 0) : call.weight("embeddings");
  return gathered(table, ids.dtype() == DType::Int64 ? ids : cast_to(ids, DType::Int32), 0);
}

Expr masking(Call& call) {
  const Expr x = call.x();
  const Expr is_present = formulas::any_true(ops::not_equal(x, call["mask_value"].real(0)), -1, true);
  call.masks = {squeezed(is_present, {-1})};
  return ops::select(is_present, x, 0);
}

/// Runs the layer on all steps as one batch.
Exprs time_distributed(Call& call) {
  const Expr first = call.tensor(call.inputs().first());
  const Shape leading{first.dim(0), first.dim(1)};
  const auto merged = [&](const Expr& x) {
    return x ? reshaped(x, joined({product(leading)}, sublist(x.shape(), 2))) : x;
  };
  const auto parted = [&](const Expr& y) { return reshaped(y, joined(leading, sublist(y.shape(), 1))); };
  const Expr mask = call.mask();
  const Expr inner_mask = mask && mask.rank() > 2 ? merged(mask) : Expr();
  std::vector<Argument> steps;
  for (const Argument& x : call.inputs().one_or_more()) steps.emplace_back(merged(call.tensor(x)), inner_mask);
  Call inner = call.of_part(call.layer.parts[0], {{steps.size() == 1 ? steps[0] : Argument::list(steps)}});
  const std::vector<Argument> results = inner.run();
  if (!call.is_keras3() && !results.empty()) {
    Expr outer = results[0].mask() ? parted(results[0].mask()) : mask;
    while (!results[0].mask() && outer && outer.rank() > 2) outer = formulas::any_true(outer, -1);
    call.masks = {outer};
  } else if (wrappers_keep_masks(call)) {
    call.masks = {mask};
  }
  return map(results, [&](const Argument& result) { return parted(result.value); });
}

}  // namespace

void add_dense_layers(Importers& table) {
  table.add_masking("Dense", dense);
  table.add("EinsumDense", einsum_dense);
  table.add("Embedding", embedding);
  table.add("Masking", masking);
  table.add("TimeDistributed", time_distributed);
  // Training has left the normalised kernel in the layer.
  table.add("SpectralNormalization", [](Call& call) {
    call.skip_other_weights();
    return call.of_part(call.layer.parts[0], call.node).run()[0].value;
  });
  table.add_masking(
      "Identity ActivityRegularization Dropout SpatialDropout1D SpatialDropout2D SpatialDropout3D AlphaDropout "
      "GaussianDropout GaussianNoise",
      [](Call& call) -> Exprs {
        return map(call.inputs().one_or_more(), [&](const Argument& x) { return call.tensor(x); });
      });
}

}  // namespace graphmill::from_keras
