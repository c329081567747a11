#include "ops/window.h"

#include "backends/coreml/program/forms.h"
#include "ops/algebra.h"

namespace graphmill::to_coreml {
namespace {

using ops::Window;

Ints interleaved(const Shape& before, const Shape& after) {
  Ints amounts;
  for (std::size_t axis = 0; axis < before.size(); ++axis)
    amounts = joined(amounts, {before[axis].value(), after[axis].value()});
  return amounts;
}

bool all_are(const Ints& values, int64_t value) { return std::ranges::count(values, value) == std::ssize(values); }
bool has_fixed_padding(const Window& window) { return is_fixed(window.before) && is_fixed(window.after); }
bool is_padded(const Window& window) {
  return !has_fixed_padding(window) || !all_are(interleaved(window.before, window.after), 0);
}
bool overhangs(const Window& window) { return window.overhang != Shape(window.overhang.size(), 0); }

void window_form(Call& call, const Window& window) {
  call.need_floats();
  call.need_rank(3);
  call.pass("x");
  call.set("strides", window.strides);
  if (has_fixed_padding(window)) {
    call.set("pad_type", is_padded(window) ? "custom" : "valid");
    return call.set("pad", interleaved(window.before, window.after));
  }
  require(call->text("pad_type") == "same", "Core ML's same_lower padding is not to be relied on");
  call.copy({"pad_type"});
  call.set("pad", Ints(2 * window.kernel.size(), 0));
}

void convolution_form(Call& call) {
  const Window window = ops::window_of(*call);
  window_form(call, window);
  require(call->is_constant("bias"), "Core ML needs a constant for its bias");
  if (!all_are(window.dilations, 1)) call.need_weight("weight");
  call.pass("weight");
  call.pass("bias");
  call.set("dilations", window.dilations);
  call.copy({"groups"});
}

/// Devices disagree about the others.
bool is_cropped_evenly(const Op& op) {
  const Window window = ops::window_of(op);
  return window.before == window.after && all_are(op.ints("output_padding"), 0);
}

void transposed_form(Call& call) {
  require(is_cropped_evenly(*call), "Core ML needs the same padding on both sides");
  if (!is_weight(*call->operand("weight"))) call.need(Target::IOS17, "it with a computed weight");
  convolution_form(call);
  if (call->result().type().is_fixed()) call.set("output_shape", fixed(call->result().shape()));
}

Expr with_bias(Rewriter& op, const Expr& y) { return affine(y, {}, along(op["bias"], 1, y.rank())); }

Exprs bias_apart(Rewriter& op) {
  return op->is_constant("bias") ? Expr() : with_bias(op, op.rebuild({{"bias", {}}})[0]);
}

Exprs cropped_apart(Rewriter& op) {
  if (is_cropped_evenly(*op)) return {};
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
  const Expr whole =
      op.rebuild({{"bias", grows ? Expr() : op["bias"]}}, {{"pad", Ints()}, {"output_padding", Ints()}})[0];
  return grows ? with_bias(op, padded(whole, before, after)) : padded(whole, before, after);
}

/// For padding that depends on sizes which are not fixed.
Exprs padded_apart(Rewriter& op) {
  const Window window = ops::window_of(*op);
  if (has_fixed_padding(window) || !is_float(op->dtype())) return {};
  const Expr x = padded(op["x"], window.before, window.after, op->is(ops::max_pool) ? -HUGE_VAL : 0);
  return op.rebuild({{"x", x}}, {{"pad_type", "custom"}, {"pad", Ints()}});
}

/// Core ML's `ceil_mode` serves only where sizes are not fixed. Elsewhere the overhang is more padding.
void pool_form(Call& call) {
  Window window = ops::window_of(*call);
  require(all_are(window.dilations, 1), "Core ML's pools have no dilation");
  if (call->is(ops::avg_pool)) {
    const bool excludes = call->flag("exclude_padding_from_average");
    require(excludes || !overhangs(window) || !is_padded(window), "Core ML would count the overhang as padding");
    call.set("exclude_padding_from_average", excludes || overhangs(window));
  }
  const bool rounds_up = !is_fixed(window.overhang);
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    const bool is_plain =
        axis < 2 && window.before[axis] == window.after[axis] && window.strides[axis] <= window.kernel[axis];
    require(!rounds_up || is_plain, "Core ML's ceil_mode does not cover this window");
    if (!rounds_up) window.after[axis] = window.after[axis] + window.overhang[axis];
  }
  window_form(call, window);
  call.set("kernel_sizes", window.kernel);
  call.set("ceil_mode", rounds_up);
}

/// Zeros that count in the average become data, which leaves only the overhang as padding.
Exprs average_of_padded(Rewriter& op) {
  const Window window = ops::window_of(*op);
  if (op->flag("exclude_padding_from_average") || !is_padded(window) || !is_fixed(window.overhang)) return {};
  return op.rebuild({{"x", padded(op["x"], window.before, window.after)}},
                    {{"pad_type", "custom"},
                     {"pad", interleaved(Shape(window.kernel.size(), 0), window.overhang)},
                     {"ceil_mode", false},
                     {"exclude_padding_from_average", true}});
}

Exprs pool_in_floats(Rewriter& op) {
  return is_integer(op->dtype()) && holds_all_of(DType::Float32, op->dtype()) ? computed_in(op, DType::Float32)
                                                                              : Exprs();
}

}  // namespace

void add_window_forms(Forms& forms) {
  forms.add({ops::conv}, convolution_form);
  forms.add({ops::conv_transpose}, transposed_form);
  forms.add({ops::max_pool, ops::avg_pool}, pool_form);

  forms.add_lowering({ops::conv, ops::conv_transpose}, bias_apart);
  forms.add_lowering({ops::conv_transpose}, cropped_apart);
  forms.add_lowering({ops::conv, ops::max_pool}, padded_apart);
  forms.add_lowering({ops::max_pool}, pool_in_floats);
  forms.add_lowering({ops::avg_pool}, average_of_padded);
}

}  // namespace graphmill::to_coreml
