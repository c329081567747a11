#include "lower/non_negative.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "passes/state/padding.h"
#include "rewrite/provenance.h"

namespace graphmill::state {
namespace {

using namespace ops;

Exprs with_operands(Padder& padder, const Op& op, const Exprs& first) {
  Exprs operands = map(op.operands(), [&](const Value* old) { return padder[old]; });
  std::ranges::copy(first, operands.begin());
  return padder.builder().build_all(op.def(), Operands(operands), op.attributes());
}

Exprs pad_shape(Padder& padder, const Op& op) { return padder.sizes(op.shape()); }

Exprs pad_range(Padder& padder, const Op& op) {
  const Expr steps = cast_to(positions(padder.builder(), padder.padded(op.result().shape()[0])), op.dtype());
  const Expr start = op.operand(0)->scalar() == 0 ? Expr() : padder[op.operand(0)];
  return affine(steps, op.operand(2)->scalar() == 1 ? Expr() : padder[op.operand(2)], start);
}

Exprs pad_fill(Padder& padder, const Op& op) {
  return with_operands(padder, op, shape_value(padder.builder(), padder.padded(op.result().shape())));
}

Exprs pad_broadcast(Padder& padder, const Op& op) {
  return expanded(padder[op.operand(0)], padder.padded(op.result().shape()));
}

Exprs pad_tile(Padder& padder, const Op& op) {
  const Shape times = map(iota(0, op.rank()), [&](int64_t axis) -> Dim {
    const Dim& before = op.shape()[axis];
    const Dim& after = op.result().shape()[axis];
    require(before == after || !padder.grows(before), "it repeats the cache");
    return before == after ? 1 : padder.padded(after) / before;
  });
  return tile(padder[op.operand(0)], shape_value(padder.builder(), times));
}

/// The true elements stay in front as long as no axis that grows is merged with one before it.
Exprs pad_reshape(Padder& padder, const Op& op) {
  const auto outer_sizes = [&](const Value& value) {
    return map(padder.growing_axes(&value), [&](int64_t axis) { return product(sublist(value.shape(), 0, axis)); });
  };
  require(outer_sizes(*op.operand(0)) == outer_sizes(op.result()), "it merges the cached positions with another axis");
  return reshaped(padder[op.operand(0)], padder.padded(op.result().shape()));
}

Exprs pad_slice(Padder& padder, const Op& op) {
  Expr x = padder[op.operand(0)];
  const std::vector<SliceRange> ranges = slice_ranges(op);
  for (const int64_t axis : iota(0, op.rank())) {
    const auto& [first, _, step] = ranges[axis];
    const Dim& count = op.result().shape()[axis];
    if (first == 0 && step == 1) {
      x = resized(x, axis, padder.padded(count));
    } else if (!padder.grows(first) && !padder.grows(count) && surely_at_most(1, step)) {
      x = sliced(x, axis, first, first + count * step, step.value());
    } else {
      const Expr places = positions(padder.builder(), padder.padded(count)) * step.value() + padder.size(first);
      x = gathered(x, clip(places, 0, size_value(padder.builder(), x.dim(axis) - 1)), axis);
    }
  }
  return x;
}

/// concat(past, new)  =>  past, with `new` written after its true elements
Exprs pad_concat(Padder& padder, const Op& op) {
  const int64_t axis = op.axis();
  const Dim room = padder.padded(op.result().shape()[axis]);
  Expr x;
  Dim filled = 0;
  for (const Value* old : op.operands()) {
    const Expr part = padder[old];
    if (old->shape()[axis] == 0) continue;
    if (padder.grows(filled)) {
      require(!padder.grows(old->shape()[axis]), "it joins two parts that both grow");
      const Ints unit = map(iota(0, op.rank()), [&](int64_t other) -> int64_t { return other == axis ? 1 : 0; });
      const Expr begin = padder.size(filled) * unit;
      x = slice_update(resized(x, axis, room), part, begin, begin + shape_value(padder.builder(), part.shape()));
    } else {
      x = x ? concatenated({x, part}, axis) : part;
    }
    filled = filled + old->shape()[axis];
  }
  return resized(x, axis, room);
}

/// Whether its padding holds numbers, which a weight of 0 cancels. That of a cache does: zeros, or earlier keys.
bool has_finite_padding(const Padder& padder, const Value& value) {
  return std::ranges::all_of(provenance(value), [&](const Value* source) {
    const Op* op = source->producer();
    if (!op || op->def().moves_data || op->is(cast) || padder.growing_axes(source).empty()) return true;
    return op->is(mul) && op->is_constant("y") && has_finite_padding(padder, *op->operand(0));
  });
}

Expr made_finite(Padder& padder, const Value* value, int64_t axis) {
  return has_finite_padding(padder, *value) ? padder[value] : padder.filled(value, {axis}, 0);
}

Exprs pad_softmax(Padder& padder, const Op& op) {
  return with_operands(padder, op, padder.filled(op.operand(0), {op.axis()}, -HUGE_VAL));
}

Exprs pad_matmul(Padder& padder, const Op& op) {
  const Value* x = op.operand(0);
  const int64_t x_axis = op.flag("transpose_x") && x->rank() > 1 ? -2 : -1;
  const int64_t y_axis = op.flag("transpose_y") || op.rank("y") == 1 ? -1 : -2;
  if (!padder.grows(x->type().dim(x_axis))) return with_operands(padder, op, {});
  const Op* weights = x->producer();
  const bool has_zeros = weights && weights->is(softmax) && weights->axis() == x->rank() + x_axis;
  return with_operands(
      padder, op, {has_zeros ? padder[x] : padder.filled(x, {x_axis}, 0), made_finite(padder, op.operand(1), y_axis)});
}

Exprs pad_attention(Padder& padder, const Op& op) {
  Expr mask = padder[op.operand("attn_mask")];
  if (const Shape keys{op.type("key").dim(-2)}; padder.grows(keys[0])) {
    const Expr is_real = unsqueezed(padder.is_real(keys, 0), {0});
    mask = !mask ? is_real : mask.dtype() == DType::Bool ? mask & is_real : ops::select(is_real, mask, -HUGE_VAL);
  }
  return with_operands(padder, op,
                       {padder[op.operand("query")], made_finite(padder, op.operand("key"), -2),
                        made_finite(padder, op.operand("value"), -2), mask});
}

Exprs pad_reduction(Padder& padder, const Op& op) {
  const double least = is_float(op.dtype()) ? -HUGE_VAL : std::max<double>(lowest(op.dtype()), -INT32_MAX);
  const double most = is_float(op.dtype()) ? HUGE_VAL : std::min<double>(highest(op.dtype()), INT32_MAX);
  const double neutral = op.is(reduce_sum) ? 0 : op.is(reduce_prod) ? 1 : op.is(reduce_max) ? least : most;
  return with_operands(padder, op, padder.filled(op.operand(0), op.axes(), neutral));
}

Exprs pad_running_sum(Padder& padder, const Op& op) {
  return with_operands(padder, op, padder.filled(op.operand(0), op.flag("reverse") ? Ints{op.axis()} : Ints(), 0));
}

/// Negative indices count from the true end of the `indexed` axes, and those in the padding may be anything.
Expr indices_of(Padder& padder, const Op& op, const Shape& indexed) {
  const Value* old = op.operand("indices");
  const Expr indices = padder.filled(old, padder.growing_axes(old), 0);
  if (indexed == padder.padded(indexed) || lowering::is_non_negative(*old)) return indices;
  const Expr ends = indexed.size() == 1 ? padder.size(indexed[0]) : padder.sizes(indexed);
  return ops::select(indices < 0, indices + cast_to(ends, indices.dtype()), indices);
}

Exprs pad_gather(Padder& padder, const Op& op) {
  return with_operands(padder, op, {padder[op.operand(0)], indices_of(padder, op, {op.shape()[op.axis()]})});
}

Shape indexed_axes(const Op& op) {
  const int64_t first = op.is(gather_nd) ? op.integer("batch_dims") : 0;
  return sublist(op.shape(), first, first + op.type("indices").dim(-1).value());
}

Exprs pad_gather_nd(Padder& padder, const Op& op) {
  return with_operands(padder, op, {padder[op.operand(0)], indices_of(padder, op, indexed_axes(op))});
}

/// The updates in the padding go to a spare slice.
Exprs pad_scatter_nd(Padder& padder, const Op& op) {
  const Expr x = padder[op.operand(0)];
  Shape spare(indexed_axes(op).size(), 0);
  spare[0] = x.dim(0);
  Expr indices = indices_of(padder, op, indexed_axes(op));
  const Expr ends = cast_to(shape_value(padder.builder(), sublist(x.shape(), 0, std::ssize(spare))), indices.dtype());
  indices = ops::select(indices < 0, indices + ends, indices);
  for (const int64_t axis : padder.growing_axes(op.operand("indices"))) {
    indices = ops::select(padder.is_real(op.shape("indices"), axis), indices,
                          cast_to(shape_value(padder.builder(), spare), indices.dtype()));
  }
  return sliced(with_operands(padder, op, {resized(x, 0, x.dim(0) + 1), indices})[0], 0, 0, x.dim(0));
}

}  // namespace

PaddingRule padding_rule(const OpDef& def) {
  static const std::map<const OpDef*, PaddingRule> rules{
      {&shape, pad_shape},
      {&range_1d, pad_range},
      {&fill, pad_fill},
      {&broadcast_to, pad_broadcast},
      {&tile, pad_tile},
      {&reshape, pad_reshape},
      {&slice_by_index, pad_slice},
      {&concat, pad_concat},
      {&softmax, pad_softmax},
      {&log_softmax, pad_softmax},
      {&matmul, pad_matmul},
      {&scaled_dot_product_attention, pad_attention},
      {&reduce_sum, pad_reduction},
      {&reduce_prod, pad_reduction},
      {&reduce_max, pad_reduction},
      {&reduce_min, pad_reduction},
      {&cumsum, pad_running_sum},
      {&gather, pad_gather},
      {&gather_along_axis, pad_gather},
      {&gather_nd, pad_gather_nd},
      {&scatter_nd, pad_scatter_nd},
  };
  const auto found = rules.find(&def);
  return found == rules.end() ? nullptr : found->second;
}

}  // namespace graphmill::state
