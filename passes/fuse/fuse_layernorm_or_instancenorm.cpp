#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/normalisation.h"
#include "ops/shaping.h"
#include "passes/common/graph.h"
#include "passes/fuse/affine.h"
#include "passes/fuse/spellings.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

/// Normalises over `axes`, which a transpose makes the last if they are not.
Expr normalised(const Expr& x, const Ints& axes, double epsilon) {
  Ints perm = iota(0, x.rank());
  std::ranges::stable_partition(perm, [&](int64_t axis) { return !contains(axes, axis); });
  const Expr turned = retransposed(x, perm);
  const int64_t first = x.rank() - std::ssize(axes);
  const Expr unit = first == 2 && axes.size() > 1
                        ? ops::instance_norm({turned}, {{"epsilon", epsilon}})
                        : ops::layer_norm({turned}, {{"axis", -std::ssize(axes)}, {"epsilon", epsilon}});
  return transposed(unit, ops::inverse_permutation(perm));
}

/// If `x` is an image with its last axis split into groups, and `axes` are all but the batch and those: a group norm.
Expr as_group_norm(Match& match, const Ints& axes, double epsilon) {
  const Expr x = match["x"];
  const int64_t rank = x.rank();
  if (!x.made_by(ops::reshape) || rank < 4 || axes != joined(iota(1, rank - 2), {rank - 1})) return {};
  const Expr image = match.use(x->producer()->operand(0));
  const Shape split = sublist(x.shape(), -2);
  if (!is_fixed(split) || !image.type().has_rank() ||
      image.shape() != joined(sublist(x.shape(), 0, -2), {product(split)}))
    return {};
  Exprs operands{moved_axis(image, -1, 1)};
  for (const Expr& given : {match["gamma"], match["beta"]}) {
    if (given && !(given->constant() && varies_only_along(given->constant()->shape(), x.shape(), rank - 2, rank)))
      return {};
    operands.push_back(given ? reshaped(expanded(given, split), {product(split)}) : given);
  }
  const Expr y = ops::group_norm(operands, {{"groups", split[0].value()}, {"epsilon", epsilon}});
  return viewed(moved_axis(y, 1, -1), x.shape());
}

Expr as_norm(Match& match) {
  const Expr x = match["x"];
  const Ints axes = kept_axes(match.op("mean"));
  const std::optional<double> epsilon = scalar_beside(match["epsilon"], x);
  if (!epsilon || axes.empty() || axes != kept_axes(match.op("variance"))) return {};
  if (match["drift"] && axes != kept_axes(match.op("drift"))) return {};
  if (const Expr grouped = as_group_norm(match, axes, *epsilon)) return grouped;
  return affine(normalised(x, axes, *epsilon), match["gamma"], match["beta"]);
}

/// Keras 3 adds a group norm's beta while the groups are still apart.
Expr with_beta(Match& match) {
  const Op& norm = match.op("norm");
  const Shape& shape = match->result().shape();
  const int64_t rank = std::ssize(shape);
  const Expr beta = match["beta"];
  const Shape split = sublist(shape, -2);
  if (rank != norm.rank() + 1 || !varies_only_along(beta->constant()->shape(), shape, rank - 2, rank)) return {};
  if (match["y"].shape() != joined(sublist(shape, 0, -2), {product(split)})) return {};
  return viewed(match["y"] + reshaped(expanded(beta, split), {product(split)}), shape);
}

/// Keras 2 has a batch norm in training mode normalise rows, each as a channel, and TFLite spells that out.
Expr as_norm_of_rows(Match& match) {
  const Expr x = match["x"];
  const std::optional<double> epsilon = scalar_beside(match["epsilon"], match["variance"]);
  if (!epsilon || x.rank() != 4 || x.dim(0) != 1 || x.dim(3) != 1) return {};
  for (const char* statistic : {"mean", "variance"}) {
    if (match.op(statistic).axes() != Ints{0, 2, 3} || match[statistic].rank() != 1) return {};
  }
  for (const char* view : {"centre", "factor", "term"}) {
    if (match[view].shape() != Shape{1, x.dim(1), 1, 1}) return {};
  }
  return unsqueezed(ops::layer_norm({squeezed(x, {0, 3})}, {{"epsilon", *epsilon}}), {0, 3});
}

/// A scale for each channel shows that a norm over the last axis of [batch, channels, length] is an instance norm.
Exprs as_instance_norm(Match& match) {
  const Op& norm = match.op("norm");
  const Constant& gamma = *match["gamma"]->constant();
  if (norm.axis() != 2 || gamma.size() == 1 || !varies_only_along(gamma.shape(), norm.shape(), 1, 2)) return {};
  return ops::instance_norm({match["x"], reshaped(match["gamma"], {gamma.size()})},
                            {{"epsilon", norm.real("epsilon")}});
}

}  // namespace

/// (x - mean(x)) / sqrt(variance(x) + epsilon)  =>  layer_norm(x), or instance_norm(x) over an image's rows and columns
/// x * k + (beta - mean(x) * k), where k = gamma / sqrt(variance(x) + epsilon)  =>  layer_norm(x) * gamma + beta
Pass fuse_layernorm_or_instancenorm() {
  const std::string centred = "centred: sub(x, mean: reduce_mean(x))";
  const auto mean_square = [](std::string_view x) { return fmt::format("variance: reduce_mean({})", square_of(x)); };
  // TensorFlow takes off the square of what rounding has left of the mean, and Keras 3 may work from raw moments.
  const std::string difference =
      fmt::format("(sub({}, square(drift: reduce_mean(centred))) | sub({}, square(mean: reduce_mean(x))))",
                  mean_square(centred), mean_square("x"));
  const std::string variance = fmt::format("({0} | relu?({1}) | maximum({1}, 0))", mean_square(centred), difference);
  const std::string factor = inverse_deviation(variance);
  const std::string as_in_tensorflow = fmt::format(
      "add(mul(x, k: mul?({}, gamma)), sub(beta, mul(mean, k)) | mul(neg(mean), k) | add(mul(neg(mean), k), beta))",
      factor);
  const std::string as_in_keras = fmt::format("mul({}, mul({}, $gamma))", centred, factor);
  const std::string as_in_tflite = fmt::format(
      "add(mul(x, factor: {}), term: {})",
      view_of("k: " +
              inverse_deviation(mean_square(fmt::format("sub(x, centre: {})", view_of("mean: reduce_mean(x)"))))),
      view_of("sub(0, mul(mean, k))"));
  return rewrite("fuse_layernorm_or_instancenorm", "Recognises layer norm and instance norm, over any axes.",
                 {{{over_deviation(centred, variance)}, as_norm},
                  {{as_in_tensorflow}, as_norm},
                  {{as_in_keras}, as_norm},
                  {{as_in_tflite}, as_norm_of_rows},
                  {{fmt::format("add({}, $beta)", view_of("y: transpose(norm: group_norm())"))}, with_beta},
                  {"mul(norm: layer_norm(x, none, none), $gamma)", as_instance_norm}});
}

}  // namespace graphmill::passes
