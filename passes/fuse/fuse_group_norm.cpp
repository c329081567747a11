#include "ops/normalisation.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

bool is_absent_or_all(const Op& norm, std::string_view operand, double value) {
  return !norm.has(operand) || norm.constant(operand).uniform_value() == value;
}

Expr as_group_norm(Match& match) {
  const Op& norm = match.op("norm");
  const Shape& grouped = norm.shape();
  const Shape& shape = match->result().shape();
  if (grouped.size() < 3 || shape.size() < 2 || (norm.is(ops::layer_norm) && norm.axis() != 2)) return {};
  const int64_t groups = grouped[1].value();
  const int64_t channels = shape[1].value();
  if (grouped[0] != shape[0] || groups == 0 || channels % groups != 0) return {};
  if (!is_absent_or_all(norm, "gamma", 1) || !is_absent_or_all(norm, "beta", 0)) return {};
  // A layer norm is taken for one over groups only if the second reshape undoes the first.
  if (norm.is(ops::layer_norm) && match["x"].shape() != shape) return {};
  const Expr x = viewed(match["x"], shape);
  const Attributes epsilon{{"epsilon", norm.real("epsilon")}};
  if (groups == channels && shape.size() > 2) return ops::instance_norm({x}, epsilon);
  return ops::group_norm({x}, updated(epsilon, {{"groups", groups}}));
}

}  // namespace

/// reshape(instance_norm(reshape(x, [n, groups, -1])), shape of x)  =>  group_norm(x)
Pass fuse_group_norm() {
  return rewrite("fuse_group_norm", "Recognises group norm spelled as a norm between two reshapes.",
                 {{"reshape(norm: (instance_norm(reshape(x) | x) | layer_norm(reshape(x))))", as_group_norm}});
}

}  // namespace graphmill::passes
