#include "lower/window.h"

#include "ops/algebra.h"

namespace graphmill::lowering {
namespace {

using ops::Window;

bool is_zero(const Shape& amounts) { return amounts == Shape(amounts.size(), 0); }

Attributes without_padding(const Op& op) {
  Attributes changes{{"pad", Ints()}, {"pad_type", "custom"}, {"ceil_mode", false}, {"output_padding", Ints()}};
  std::erase_if(changes, [&](const NamedAttribute& change) { return !find_attribute(op.attributes(), change.name); });
  return changes;
}

Expr padded_for(const Window& window, const Expr& x, double value, double overhang_value) {
  if (value != overhang_value)
    return padded(padded(x, window.before, window.after, value), Shape(window.after.size(), 0), window.overhang,
                  overhang_value);
  const auto reach = [&](int64_t axis) { return window.after[axis] + window.overhang[axis]; };
  return padded(x, window.before, map(iota(0, std::ssize(window.after)), reach), value);
}

/// The op without padding of its own, on data that has it.
Expr on_padded(Rewriter& op, const Expr& x, double value, double overhang_value) {
  return op.rebuild({{"x", padded_for(ops::window_of(*op), x, value, overhang_value)}}, without_padding(*op))[0];
}

Expr with_bias(Rewriter& op, const Expr& y) { return affine(y, {}, along(op["bias"], 1, y.rank())); }

}  // namespace

bool has_fixed_padding(const Window& window) { return is_fixed(window.before) && is_fixed(window.after); }

bool is_padded(const Window& window) { return !is_zero(window.before) || !is_zero(window.after); }

bool overhangs(const Window& window) { return !is_zero(window.overhang); }

Ints interleaved(const Shape& before, const Shape& after) {
  Ints amounts;
  for (std::size_t axis = 0; axis < before.size(); ++axis)
    amounts = joined(amounts, {before[axis].value(), after[axis].value()});
  return amounts;
}

bool has_padding_attributes(const Op& op) { return op.attributes() != updated(op.attributes(), without_padding(op)); }

Exprs separate_bias(Rewriter& op) { return op["bias"] ? with_bias(op, op.rebuild({{"bias", {}}})[0]) : Expr(); }

Exprs separate_padding(Rewriter& op) {
  if (!has_padding_attributes(*op)) return {};
  const double least = is_float(op->dtype()) ? -HUGE_VAL : lowest(op->dtype());
  const double neutral = op->is(ops::max_pool) ? least : 0;
  return on_padded(op, op["x"], neutral, neutral);
}

Exprs separate_cropping(Rewriter& op) {
  if (!has_padding_attributes(*op)) return {};
  const Window window = ops::window_of(*op);
  const Ints more = op->ints("output_padding");
  Shape before;
  Shape after;
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    before.push_back(-window.before[axis]);
    after.push_back((more.empty() ? 0 : more[axis]) - window.after[axis]);
  }
  // What is added past the end has the bias too.
  const bool grows = std::ranges::max(fixed(after)) > 0;
  const Expr whole = op.rebuild({{"bias", grows ? Expr() : op["bias"]}}, without_padding(*op))[0];
  return grows ? with_bias(op, padded(whole, before, after)) : padded(whole, before, after);
}

Exprs separate_average_padding(Rewriter& op) {
  if (!has_padding_attributes(*op)) return {};
  const bool counts_padding = !op->flag("exclude_padding_from_average");
  const Expr mean = on_padded(op, op["x"], 0, 0);
  if (counts_padding && !overhangs(ops::window_of(*op))) return mean;
  const Expr ones = full(op, joined({1, 1}, sublist(op->shape(), 2)), 1, op->dtype());
  return mean / on_padded(op, ones, counts_padding ? 1 : 0, 0);
}

Exprs separate_counted_padding(Rewriter& op) {
  const Window window = ops::window_of(*op);
  if (op->flag("exclude_padding_from_average") || !is_padded(window) || !is_fixed(window.overhang)) return {};
  return op.rebuild({{"x", padded(op["x"], window.before, window.after)}},
                    {{"pad_type", "custom"},
                     {"pad", interleaved(Shape(window.kernel.size(), 0), window.overhang)},
                     {"ceil_mode", false},
                     {"exclude_padding_from_average", true}});
}

}  // namespace graphmill::lowering
