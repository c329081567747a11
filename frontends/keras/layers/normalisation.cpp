#include "ops/normalisation.h"

#include "frontends/keras/call.h"
#include "ops/layout.h"
#include "ops/reduction.h"

namespace graphmill::from_keras {
namespace {

Ints sorted_axes(const Call& call, const Expr& x) {
  Ints axes = normal_axes(call["axis"] ? call["axis"].ints() : Ints{-1}, x.rank());
  std::ranges::sort(axes);
  return axes;
}

int64_t only_axis(const Call& call, const Expr& x) {
  return normal_axis(call["axis"] ? call["axis"].first().integer() : -1, x.rank());
}

/// A tensor with an entry for each place along `axes`, ready to broadcast against `x`. An absent one stays absent.
Expr spread(const Expr& parameter, const Ints& axes, const Expr& x) {
  if (!parameter || parameter.rank() == x.rank() || parameter.rank() == 0) return parameter;
  require(parameter.rank() <= std::ssize(axes), "{} does not fit the axes {}", parameter.type(), axes);
  Shape shape(x.rank(), 1);
  for (const int64_t i : iota(1, parameter.rank() + 1)) shape[axes[axes.size() - i]] = parameter.dim(-i);
  return reshaped(parameter, shape);
}

Expr batch_normalisation(Call& call) {
  const Expr x = call.floats();
  const Expr gamma = call.weight_if(call["scale"].flag(true), "gamma");
  const Expr beta = call.weight_if(call["center"].flag(true), "beta");
  const Expr mean = call.weight("moving_mean");
  const Expr variance = call.weight("moving_variance");
  if (call["renorm"].flag()) call.skip_other_weights();
  const double epsilon = call["epsilon"].real(1e-3);
  if (mean.rank() == 1) return layers::batch_norm(x, only_axis(call, x), mean, variance, gamma, beta, epsilon);
  return affine(x - mean, affine(ops::rsqrt(variance + epsilon), gamma, {}), beta);
}

/// `layer_norm` or `rms_norm`, which work on the last axes.
Expr over_axes(const OpDef& norm, const Expr& x, const Ints& axes, const Expr& gamma, const Expr& beta,
               double epsilon) {
  Ints perm = iota(0, x.rank());
  std::erase_if(perm, [&](int64_t axis) { return contains(axes, axis); });
  perm = joined(perm, axes);
  const Expr y = norm({transposed(x, perm), gamma, beta}, {{"axis", -std::ssize(axes)}, {"epsilon", epsilon}});
  return transposed(y, ops::inverse_permutation(perm));
}

Expr layer_normalisation(Call& call) {
  const Expr x = call.floats();
  const Ints axes = sorted_axes(call, x);
  const double epsilon = call["epsilon"].real(1e-3);
  if (call["rms_scaling"].flag()) {  // despite its name, it divides by the deviation
    const Expr variance = reduced(ops::reduce_mean, ops::square(x - reduced(ops::reduce_mean, x, axes)), axes);
    return x * ops::rsqrt(variance + epsilon) * spread(call.weight("gamma"), axes, x);
  }
  const Expr gamma = call.weight_if(call["scale"].flag(true), "gamma");
  return over_axes(ops::layer_norm, x, axes, gamma, call.weight_if(call["center"].flag(true), "beta"), epsilon);
}

Expr rms_normalisation(Call& call) {
  const Expr x = call.floats();
  return over_axes(ops::rms_norm, x, sorted_axes(call, x), {}, {}, call["epsilon"].real(1e-6)) * call.weight("scale");
}

Expr group_normalisation(Call& call) {
  if (call.mask() && !call.is_keras3()) return {};  // it would weigh the statistics
  const Expr x = call.floats();
  const int64_t axis = only_axis(call, x);
  const int64_t groups = call["groups"].integer(32);
  const Expr gamma = call.weight_if(call["scale"].flag(true), "gamma");
  const Expr y = ops::group_norm(
      {moved_axis(x, axis, 1), gamma, call.weight_if(call["center"].flag(true), "beta")},
      {{"groups", groups == -1 ? x.dim(axis).value() : groups}, {"epsilon", call["epsilon"].real(1e-3)}});
  return moved_axis(y, 1, axis);
}

/// The preprocessing layer, whose statistics were given or adapted.
Expr normalisation(Call& call) {
  if (call.is_keras3()) call.masks = {call.mask()};
  const Expr x = call.floats();
  const Ints axes = call["axis"] ? sorted_axes(call, x) : Ints();
  const auto statistic = [&](std::string_view key) {
    const Expr given = call[key] ? cast_to(call.tensor(call[key]), x.dtype()) : call.weight(key);
    return product(given.shape()) == 1 ? reshaped(given, {}) : spread(given, axes, x);
  };
  const Expr mean = statistic("mean");
  const Expr deviation = ops::maximum(ops::sqrt(statistic("variance")), 1e-7);
  call.skip_other_weights();  // the count of samples
  return call["invert"].flag() ? x * deviation + mean : (x - mean) / deviation;
}

}  // namespace

Expr unit_length(const Expr& x, const Ints& axes, double least) {
  return x * ops::rsqrt(ops::maximum(reduced(ops::reduce_sum, ops::square(x), axes), least));
}

void add_normalisation_layers(Importers& table) {
  table.add_masking("BatchNormalization BatchNormalizationV1 BatchNormalizationV2 SyncBatchNormalization",
                    batch_normalisation);
  table.add_masking("LayerNormalization", layer_normalisation);
  table.add_masking("GroupNormalization", group_normalisation);
  table.add("RMSNormalization", rms_normalisation);
  table.add("Normalization", normalisation);
  table.add_masking("UnitNormalization", [](Call& call) {
    return unit_length(call.floats(), sorted_axes(call, call.x()), call.is_keras3() ? 1e-24 : 1e-12);
  });
  table.add("ops.Normalize", [](Call& call) {
    if (call["order"].integer(2) != 2) return Expr();
    return unit_length(call.x(), sorted_axes(call, call.x()), std::pow(call["epsilon"].real(1e-7), 2));
  });
  table.add("tf.math.l2_normalize tf.nn.l2_normalize tf.linalg.l2_normalize", [](Call& call) {
    const Argument axes = call.argument(1, "axis dim");
    return unit_length(call.x(), axes ? axes.ints() : iota(0, call.x().rank()), call["epsilon"].real(1e-12));
  });
}

}  // namespace graphmill::from_keras
