#include "backends/python/lowering.h"

#include "ops/algebra.h"
#include "ops/indexing.h"
#include "ops/window.h"

namespace graphmill::python {
namespace {

Attributes without_padding(const Op& op) {
  Attributes changes{{"pad", Ints()}, {"pad_type", "custom"}, {"ceil_mode", false}, {"output_padding", Ints()}};
  std::erase_if(changes, [&](const NamedAttribute& change) { return !find_attribute(op.attributes(), change.name); });
  return changes;
}

bool is_plain(const Op& op) { return op.attributes() == updated(op.attributes(), without_padding(op)); }

Expr with_margins(const ops::Window& window, const Expr& x, double value, double overhang_value) {
  if (value != overhang_value)
    return padded(padded(x, window.before, window.after, value), Shape(window.after.size(), 0), window.overhang,
                  overhang_value);
  const auto reach = [&](int64_t axis) { return window.after[axis] + window.overhang[axis]; };
  return padded(x, window.before, map(iota(0, std::ssize(window.after)), reach), value);
}

Exprs padded_first(Rewriter& op, double value) {
  return op.rebuild({{"x", with_margins(ops::window_of(*op), op["x"], value, value)}}, without_padding(*op));
}

/// The mean over whole windows, divided by the share of each that counts.
Expr average_of_padded(Rewriter& op) {
  const ops::Window window = ops::window_of(*op);
  const bool counts_padding = !op->flag("exclude_padding_from_average");
  const Expr mean = padded_first(op, 0)[0];
  if (counts_padding && window.overhang == Shape(window.overhang.size(), 0)) return mean;
  const Expr ones = full(op, joined({1, 1}, sublist(op->shape(), 2)), 1, op->dtype());
  return mean / op.rebuild({{"x", with_margins(window, ones, counts_padding ? 1 : 0, 0)}}, without_padding(*op))[0];
}

Expr cropped_afterwards(Rewriter& op) {
  const ops::Window window = ops::window_of(*op);
  const Expr whole = op.rebuild({{"bias", {}}}, without_padding(*op))[0];
  const Ints extra = op->ints("output_padding");
  const auto after = [&](int64_t axis) { return (extra.empty() ? 0 : extra[axis]) - window.after[axis]; };
  const Expr x = padded(whole, map(window.before, std::negate()), map(iota(0, whole.rank() - 2), after));
  return affine(x, {}, along(op["bias"], 1, x.rank()));
}

/// Flattens the axes that are indexed, and scatters rows.
Expr scatter_rows(Rewriter& op) {
  const Shape& shape = op->shape();
  const int64_t depth = op->type("indices").dim(-1).value();
  const Dim count = product(sublist(op->shape("indices"), 0, -1));
  const Dim width = product(sublist(shape, depth));
  const Expr indices = reshaped(cast_to(op["indices"], DType::Int64), {count, depth});
  Expr rows = wrapped(sliced(indices, 1, 0, 1), shape[0]);
  for (const int64_t axis : iota(1, depth))
    rows = rows * size_value(op, shape[axis]) + wrapped(sliced(indices, 1, axis, axis + 1), shape[axis]);
  const Expr table = reshaped(op["x"], {product(sublist(shape, 0, depth)), width});
  const Operands operands{table, expanded(rows, {count, width}), reshaped(op["updates"], {count, width})};
  return reshaped(ops::scatter_along_axis(operands, {{"axis", 0}, {"mode", op->text("mode")}}), shape);
}

}  // namespace

Exprs in_plainer_ops(Rewriter& op) {
  if (op->is(ops::scatter_nd)) return scatter_rows(op);
  if (is_plain(*op)) return {};
  if (op->is(ops::conv)) return padded_first(op, 0);
  if (op->is(ops::max_pool)) return padded_first(op, is_float(op->dtype()) ? -HUGE_VAL : lowest(op->dtype()));
  if (op->is(ops::avg_pool)) return average_of_padded(op);
  if (op->is(ops::conv_transpose)) return cropped_afterwards(op);
  return {};
}

}  // namespace graphmill::python
