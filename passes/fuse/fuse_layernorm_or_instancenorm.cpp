#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/normalisation.h"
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

Expr as_norm(Match& match) {
  const Expr x = match["x"];
  const Ints axes = kept_axes(match.op("mean"));
  const std::optional<double> epsilon = scalar_beside(match["epsilon"], x);
  if (!epsilon || axes.empty() || axes != kept_axes(match.op("variance"))) return {};
  return affine(normalised(x, axes, *epsilon), match["gamma"], match["beta"]);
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
  const std::string inverse_size = inverse_size_of("centred: sub(x, mean: reduce_mean(x))");
  const std::string as_in_tensorflow =
      fmt::format("add(mul(x, k: mul?({}, gamma)), sub(beta, mul(mean, k)) | mul(neg(mean), k))", inverse_size);
  return rewrite("fuse_layernorm_or_instancenorm", "Recognises layer norm and instance norm, over any axes.",
                 {{{at_unit_size("centred: sub(x, mean: reduce_mean(x))", "centred")}, as_norm},
                  {{as_in_tensorflow}, as_norm},
                  {"mul(norm: layer_norm(x, none, none), $gamma)", as_instance_norm}});
}

}  // namespace graphmill::passes
