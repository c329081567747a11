#include "lower/high_rank.h"

#include "lower/non_negative.h"
#include "lower/shapes.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

namespace graphmill::lowering {
namespace {

bool is_high(const Value* value, int64_t max_rank) {
  return value && value->type().has_rank() && value->rank() > max_rank;
}

/// The axes of a tensor, in groups of neighbours that can merge into one axis.
class AxisGroups {
 public:
  AxisGroups(int64_t rank, const std::function<bool(int64_t axis)>& starts_group) {
    for (const int64_t axis : iota(0, rank)) {
      if (axis == 0 || starts_group(axis)) groups_.emplace_back();
      groups_.back().push_back(axis);
    }
  }
  /// One axis on its own, between those before and those after it.
  static AxisGroups around(int64_t alone, int64_t rank) {
    return {rank, [&](int64_t axis) { return axis == alone || axis == alone + 1; }};
  }

  int64_t count() const { return std::ssize(groups_); }
  int64_t group_of(int64_t axis) const {
    return std::ranges::find_if(groups_, [&](const Ints& group) { return contains(group, axis); }) - groups_.begin();
  }
  Shape merged(const Shape& shape) const {
    return map(groups_, [&](const Ints& group) { return product(picked(shape, group)); });
  }
  Expr merged(const Expr& x) const { return reshaped(x, merged(x.shape())); }

 private:
  std::vector<Ints> groups_;
};

Shape with_rank(const Shape& shape, int64_t rank) { return joined(Shape(rank - shape.size(), 1), shape); }

/// Does `work` on `x` with all axes but one merged. It may give that axis another size.
Exprs around_axis(const Expr& x, int64_t axis, const std::function<Exprs(const Expr&, int64_t)>& work) {
  const AxisGroups groups = AxisGroups::around(axis, x.rank());
  return map(work(groups.merged(x), groups.group_of(axis)), [&](const Expr& result) {
    Shape shape = x.shape();
    shape[axis] = result.dim(groups.group_of(axis));
    return reshaped(result, shape);
  });
}

/// Brings operands that broadcast to `result` down to `most` axes. Their last `kept` axes take no part.
Exprs broadcasting_operands(const Exprs& operands, const Shape& result, int64_t most, int64_t kept = 0) {
  const auto leading = [&](const Expr& x) {
    return with_rank(sublist(x.shape(), 0, x.rank() - kept), std::ssize(result));
  };
  const auto trailing = [&](const Expr& x) { return sublist(x.shape(), x.rank() - kept); };
  // Axes merge while each operand either spans them all or is repeated along them all.
  std::optional<Ints> last;
  const auto changes_pattern = [&](int64_t axis) {
    if (result[axis] == 1) return false;
    const Ints pattern = map(operands, [&](const Expr& x) -> int64_t {
      return !x || leading(x)[axis] == 1 ? -1 : leading(x)[axis] == result[axis] ? -2 : axis;
    });
    return std::exchange(last, pattern).value_or(pattern) != pattern;
  };
  changes_pattern(0);
  const AxisGroups groups(std::ssize(result), changes_pattern);
  return map(operands, [&](const Expr& x) {
    if (!x || x.rank() == kept) return x;
    if (groups.count() <= most) return reshaped(x, joined(groups.merged(leading(x)), trailing(x)));
    return reshaped(expanded(x, joined(result, trailing(x))), joined({product(result)}, trailing(x)));
  });
}

Exprs lower_elementwise(Rewriter& op, int64_t max_rank) {
  const Shape& result = op->result().shape();
  return reshaped(op.build(op->def(), broadcasting_operands(op.operands(), result, max_rank), op->attributes()),
                  result);
}

Exprs lower_matmul(Rewriter& op, int64_t max_rank) {
  if (op->rank("x") < 2 || op->rank("y") < 2) return {};
  const Shape& result = op->result().shape();
  const Exprs operands = broadcasting_operands(op.operands(), sublist(result, 0, -2), max_rank - 2, 2);
  return reshaped(op.build(ops::matmul, operands, op->attributes()), result);
}

Exprs reshape_of_reshape(Rewriter& op, int64_t max_rank) {
  const Op* first = op["x"].made_by(ops::reshape);
  return first && is_high(op->operand("x"), max_rank) ? ops::reshape(first->operand("x"), explicit_shape(op)) : Expr();
}

Exprs shape_of_reshape(Rewriter& op) {
  const Op* reshape = op["x"].made_by(ops::reshape);
  if (!reshape || reshape->flag("copy_zeros")) return {};
  const Expr asked = cast_to(op.use(reshape->operand("shape")), DType::Int64);
  if (is_non_negative(*asked)) return asked;
  const Expr total = ops::reduce_prod(ops::shape(op.use(reshape->operand("x"))));
  return ops::select(asked < 0, ops::floor_div(total, ops::abs(ops::reduce_prod(asked))), asked);
}

/// Drops the axes of size 1 and merges those that move together. If too many are left, it moves one at a time.
Exprs lower_transpose(Rewriter& op, int64_t max_rank) {
  Ints order = ops::permutation(*op);
  std::erase_if(order, [&](int64_t axis) { return op->shape()[axis] == 1; });
  Ints long_axes = order;
  std::ranges::sort(long_axes);
  for (int64_t& axis : order) axis = std::ranges::find(long_axes, axis) - long_axes.begin();
  const Ints place = ops::inverse_permutation(order);
  const AxisGroups groups(std::ssize(order), [&](int64_t axis) { return place[axis] != place[axis - 1] + 1; });
  Ints perm = map(order, [&](int64_t axis) { return groups.group_of(axis); });
  perm.erase(std::ranges::unique(perm).begin(), perm.end());
  const Shape sizes = groups.merged(picked(op->shape(), long_axes));
  if (groups.count() <= max_rank) return reshaped(transposed(reshaped(op["x"], sizes), perm), op->result().shape());

  const int64_t to = perm[0] == 0 ? 1 : 0;
  const Expr moved = moved_axis(reshaped(op["x"], sizes), perm[to], to);
  const Ints rest = map(perm, [&](int64_t axis) {
    return axis == perm[to] ? to : axis >= to && axis < perm[to] ? axis + 1 : axis;
  });
  return reshaped(transposed(moved, rest), op->result().shape());
}

/// An axis that is not repeated merges into the one before it.
Exprs lower_tile(Rewriter& op, int64_t max_rank) {
  const Shape reps = op->elements("reps");
  const AxisGroups groups(op->rank(), [&](int64_t axis) { return reps[axis] != 1; });
  if (groups.count() <= max_rank)
    return reshaped(ops::tile(groups.merged(op["x"]), shape_value(op, groups.merged(reps))), op->result().shape());
  const int64_t half = op->rank() / 2;
  const Expr inner = ops::tile(op["x"], shape_value(op, with_rank(sublist(reps, half), op->rank())));
  return ops::tile(inner, shape_value(op, joined(sublist(reps, 0, half), Shape(op->rank() - half, 1))));
}

Exprs lower_slice(Rewriter& op) {
  const Ints axes = op->has("axes") ? op->axes() : iota(0, std::ssize(op->elements("begin")));
  Expr x = op["x"];
  for (const int64_t i : iota(0, std::ssize(axes))) {
    const ops::SliceRange range = ops::slice_ranges(*op)[axes[i]];
    if (range.count == x.dim(axes[i]) && range.step == 1) continue;
    const auto entry = [&](std::string_view name) { return op[name] ? sliced(op[name], 0, i, i + 1) : Expr(); };
    x = around_axis(x, axes[i], [&](const Expr& merged, int64_t axis) {
      return ops::slice_by_index(merged, entry("begin"), entry("end"), Ints{axis}, entry("stride"));
    })[0];
  }
  return x;
}

Exprs lower_concat(Rewriter& op) {
  const AxisGroups groups = AxisGroups::around(op->axis(), op->rank());
  const Exprs parts = map(op.operands(), [&](const Expr& part) { return groups.merged(part); });
  return reshaped(concatenated(parts, groups.group_of(op->axis())), op->result().shape());
}

Exprs lower_gather(Rewriter& op) {
  const AxisGroups groups = AxisGroups::around(op->axis(), op->rank());
  const Expr rows = gathered(groups.merged(op["x"]), reshaped(op["indices"], {-1}), groups.group_of(op->axis()));
  return reshaped(rows, op->result().shape());
}

/// One group of neighbouring axes at a time.
Exprs lower_reduction(Rewriter& op) {
  const Ints axes = op->axes();
  Expr x = op["x"];
  for (int64_t first = 0, end = 0; first < op->rank(); first = std::max(end, first + 1)) {
    for (end = first; contains(axes, end);) ++end;
    if (end == first) continue;
    const AxisGroups groups(op->rank(), [&](int64_t axis) { return axis == first || axis == end; });
    Shape rest = x.shape();
    std::fill(rest.begin() + first, rest.begin() + end, 1);
    x = reshaped(reduced(op->def(), groups.merged(x), {groups.group_of(first)}), rest);
  }
  return reshaped(x, op->result().shape());
}

/// For an op that treats each line along its `axis` on its own.
Exprs lower_along_axis(Rewriter& op, int64_t max_rank) {
  const AxisGroups groups = AxisGroups::around(op->axis(), op->rank());
  const int64_t axis = groups.group_of(op->axis());
  Exprs operands = op.operands();
  for (Expr& operand : operands) {
    if (!is_high(operand.get(), max_rank)) continue;
    Shape others = operand.shape();
    others[op->axis()] = op->shape()[op->axis()];
    if (others != op->shape()) return {};
    operand = groups.merged(operand);
  }
  const bool is_operand = op->def().has_operand("axis");
  if (is_operand) operands[op->def().position_of("axis")] = op.scalar(static_cast<double>(axis), DType::Int64);
  Exprs results =
      op.build_all(op->def(), operands, is_operand ? op->attributes() : updated(op->attributes(), {{"axis", axis}}));
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = reshaped(results[i], op->result(i).shape());
  return results;
}

bool is_one_of(const Op& op, const std::vector<const OpDef*>& defs) { return contains(defs, &op.def()); }

}  // namespace

bool exceeds_rank(const Op& op, int64_t max_rank) {
  return std::ranges::any_of(joined(op.operands(), op.results()), [&](const Value* x) { return is_high(x, max_rank); });
}

Exprs reduce_rank(Rewriter& op, int64_t max_rank) {
  using namespace ops;
  if (op->def().is_elementwise) return lower_elementwise(op, max_rank);
  if (op->is(reshape)) {
    const bool only_copies = op->flag("copy_zeros") && !is_high(op->operand("x"), max_rank);
    return only_copies ? reshape_to_explicit_shape(op) : reshape_of_reshape(op, max_rank);
  }
  if (op->is(shape)) return shape_of_reshape(op);
  if (op->is(matmul)) return lower_matmul(op, max_rank);
  if (op->is(transpose)) return lower_transpose(op, max_rank);
  if (op->is(tile)) return lower_tile(op, max_rank);
  if (op->is(slice_by_index)) return lower_slice(op);
  if (op->is(concat)) return lower_concat(op);
  if (op->is(gather)) return lower_gather(op);
  if (is_one_of(*op, {&reduce_sum, &reduce_prod, &reduce_max, &reduce_min}) ||
      (op->is(reduce_mean) && is_float(op->dtype())))
    return lower_reduction(op);
  const bool works_on_lines = is_one_of(
      *op, {&split, &softmax, &cumsum, &topk, &reduce_argmax, &reduce_argmin, &gather_along_axis, &scatter_along_axis});
  return works_on_lines ? lower_along_axis(op, max_rank) : Exprs();
}

}  // namespace graphmill::lowering
