#include "backends/paddle/rules.h"

#include "backends/python/rules.h"
#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/list.h"
#include "ops/logic.h"
#include "ops/math.h"
#include "ops/normalisation.h"
#include "ops/quantisation.h"
#include "ops/random.h"
#include "ops/recurrent.h"
#include "ops/reduction.h"
#include "ops/resize.h"
#include "ops/shaping.h"
#include "ops/window.h"

namespace graphmill::paddle {
namespace {

using namespace python;

/// With a Python number, `//` makes a vector of a scalar.
Code floor_div(RuleContext& op) {
  if (is_float(op->dtype())) return op("paddle.floor({?x} / {?y})");
  return op(op->result().type().has_rank() && op->result().rank() > 0 ? "{x} // {?y}" : "{x} // {y}");
}

Code pad(RuleContext& op) {
  const Shape amounts = op->elements("pad");
  if (amounts == Shape(amounts.size(), 0)) return op["x"];
  const std::string& mode = op->text("mode");
  const bool may_crop = !std::ranges::all_of(amounts, [](const Dim& amount) { return surely_at_most(0, amount); });
  if (mode == "constant") {
    const Code value =
        op->has("constant_val") && op->operand("constant_val")->scalar() != 0 ? op("value={#constant_val}") : "";
    if (!may_crop) return op("F.pad({x}, [{*pad}], {})", {value});
    return std::ranges::any_of(amounts, &Dim::is_unknown) ? op("pad_or_crop({x}, [{*pad}], {})", {value}) : "";
  }
  const std::optional<Codes> padding = op->rank() >= 3 && op->rank() <= 5 ? padding_from(op, 2) : std::nullopt;
  if (!padding || !has_room_to_pad(*op)) return padded_by_index(op);
  return op("F.pad({x}, [{}], mode={})", {listed(*padding), string_literal(mode == "wrap" ? "circular" : mode)});
}

Code gather(RuleContext& op) {
  if (Code layer = embedding(op); !layer.empty()) return layer;
  const bool is_number = op->type("indices").has_rank() && op->rank("indices") == 0 && op.is_number("indices");
  return is_number ? subscript(op["x"], op->integer("axis"), op.number("indices")) : op("take({x}, {indices}, {axis})");
}

Code gather_along_axis(RuleContext& op) {
  return op("paddle.take_along_axis({x}, {}, {axis}, broadcast=False)",
            {wrapped_indices(op, "indices", op->integer("axis"))});
}

Code scatter(RuleContext& op) {
  const std::string& mode = op->text("mode");
  const Code reduce =
      mode == "update" ? "" : keyword("reduce", string_literal(mode == "max" || mode == "min" ? "a" + mode : mode));
  return op("paddle.put_along_axis({x}, {}, {updates}, {axis}, {}, broadcast=False)",
            {wrapped_indices(op, "indices", op->integer("axis")), reduce});
}

/// Paddle's pools have no dilation, and with `ceil_mode` keep a last window that starts in the padding.
Rule plain_pool(const char* kind) {
  return [kind](RuleContext& op) {
    const ops::Window window = ops::window_of(*op);
    if (per_axis(window.dilations) != "1" || has_overhang(*op)) return Code();
    const bool counts_padding = op->is(ops::avg_pool) && !op->flag("exclude_padding_from_average");
    return pool(op, kind, {counts_padding && window.before != Shape(window.before.size(), 0) ? "exclusive=False" : ""});
  };
}

/// Paddle's has flat weights, and refuses a vector and a larger epsilon.
Code plain_layer_norm(RuleContext& op) {
  return op->rank() > 1 && op->axis() == op->rank() - 1 && op->real("epsilon") <= 1e-3 ? layer_norm(op) : "";
}

Code recurrent(RuleContext& op) {
  return recurrent_layer(
      op, {op->text("direction") == "bidirectional" ? R"(direction="bidirectional")" : "", "time_major=True"});
}

Code random(RuleContext& op) {
  const Code numbers = op(op->is(ops::random_uniform) ? "paddle.uniform([{*shape}], min={low}, max={high})"
                                                      : "paddle.normal({mean}, {stddev}, [{*shape}])");
  return op->result().dtype() == DType::Float32 ? numbers : op.cast(numbers, op->result().dtype());
}

}  // namespace

Rules rules() {
  return {
      {&ops::floor_div, floor_div},
      {&ops::shift_left, "paddle.bitwise_left_shift({x}, {y})"},
      {&ops::shift_right, "paddle.bitwise_right_shift({x}, {y})"},
      {&ops::select, "paddle.where({cond}, {a}, {b})"},

      {&ops::gelu,
       [](RuleContext& op) {
         return op(op->text("mode") == "EXACT" ? "F.gelu({x})" : "F.gelu({x}, approximate=True)");
       }},
      {&ops::sigmoid_hard, "F.hardsigmoid({x}, slope={alpha}, offset={beta})"},
      {&ops::thresholded_relu, "F.thresholded_relu({x}, {alpha})"},

      {&ops::transpose,
       [](RuleContext& op) { return op("{x}.transpose({})", {attribute_literal(ops::permutation(*op))}); }},
      {&ops::pad, pad},
      {&ops::pixel_shuffle, "F.pixel_shuffle({x}, {block_size})"},
      {&ops::pixel_unshuffle, "F.pixel_unshuffle({x}, {block_size})"},
      {&ops::random_uniform, random},
      {&ops::random_normal, random},

      {&ops::gather, gather},
      {&ops::gather_along_axis, gather_along_axis},
      {&ops::scatter_along_axis, scatter},

      {&ops::reduce_max, [](RuleContext& op) { return reduction(op, "max"); }},
      {&ops::reduce_min, [](RuleContext& op) { return reduction(op, "min"); }},

      {&ops::max_pool, plain_pool("max")},
      {&ops::avg_pool, plain_pool("avg")},
      {&ops::layer_norm, plain_layer_norm},
      // Paddle has no nearest neighbours along a single axis.
      {&ops::resize,
       [](RuleContext& op) { return op->rank() == 3 && op->text("mode") == "nearest" ? "" : interpolation(op); }},
      {&ops::rnn, recurrent},
      {&ops::gru, recurrent},
      {&ops::lstm, recurrent},
  };
}

bool computes(const OpDef& def, DType dtype) {
  const auto is_among = [&](std::initializer_list<const OpDef*> defs) { return contains(defs, &def); };
  if (dtype == DType::Float32 || dtype == DType::Float64) return true;
  if (is_among({&ops::cast, &ops::bitcast, &ops::identity, &ops::shape, &ops::reshape, &ops::squeeze, &ops::expand_dims,
                &ops::transpose, &ops::split, &ops::concat, &ops::tile, &ops::fill, &ops::make_list, &ops::list_insert,
                &ops::dequantize}))
    return true;
  if (is_among({&ops::conv, &ops::max_pool, &ops::relu, &ops::linear, &ops::pixel_shuffle, &ops::pixel_unshuffle}))
    return false;
  if (dtype == DType::Bool)
    return is_among({&ops::logical_not, &ops::logical_and, &ops::logical_or, &ops::logical_xor, &ops::equal,
                     &ops::not_equal, &ops::broadcast_to, &ops::gather, &ops::non_zero, &ops::slice_by_index});
  return dtype == DType::Int32 || dtype == DType::Int64;
}

}  // namespace graphmill::paddle
