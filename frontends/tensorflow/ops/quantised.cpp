#include "frontends/tensorflow/table.h"
#include "ops/algebra.h"
#include "ops/quantisation.h"
#include "ops/reduction.h"

namespace graphmill::from_tensorflow {
namespace {

/// The whole numbers that so many bits can hold.
struct Levels {
  Levels(int64_t bits, bool is_signed, bool is_narrow) {
    require(bits >= 2 && bits <= 16, "num_bits must be from 2 to 16, not {}", bits);
    dtype = bits <= 8 ? (is_signed ? DType::Int8 : DType::UInt8) : (is_signed ? DType::Int16 : DType::UInt16);
    const int64_t least = is_signed ? -(int64_t{1} << (bits - 1)) : 0;
    low = static_cast<double>(least + (is_narrow ? 1 : 0));
    high = static_cast<double>(least + (int64_t{1} << bits) - 1);
  }

  /// The step at which the levels cover the range, with 0 on the level 0.
  Expr symmetric_step(const Expr& min, const Expr& max) const {
    return low < 0 ? ops::maximum(min / low, max / high) : max / high;
  }

  DType dtype;
  double low;
  double high;
};

/// `x`, rounded to the nearest level. It passes through integers, so that a weight is stored as those.
Expr on_levels(Expr x, const Levels& levels, const Expr& step, const Expr& zero, int64_t axis) {
  if (levels.low > lowest(levels.dtype) || levels.high < highest(levels.dtype)) {
    const auto bound = [&](double level) { return zero ? (level - zero) * step : step * level; };
    x = step.rank() == 0 ? ops::clip(x, bound(levels.low), bound(levels.high))
                         : ops::minimum(ops::maximum(x, along(bound(levels.low), axis, x.rank())),
                                        along(bound(levels.high), axis, x.rank()));
  }
  const Expr zero_point = zero ? cast_to(zero, levels.dtype) : zero;
  const Attributes where{{"axis", step.rank() == 0 ? 0 : normal_axis(axis, x.rank())}};
  return ops::dequantize(
      {ops::quantize({x, step, zero_point}, joined(where, {{"dtype", levels.dtype}})), step, zero_point}, where);
}

/// The range is nudged, so that 0 lies on a level.
Expr fake_quant(const Node& node, const Expr& min, const Expr& max) {
  const Levels levels(node.integer("num_bits", 8), false, node.flag("narrow_range"));
  if (min->scalar() == 0 && max->scalar() == 0) return node.input(0) * 0;
  const Expr step = (max - min) / (levels.high - levels.low);
  const Expr zero =
      ops::floor(ops::clip(levels.low - min / ops::select(step > 0, step, 1), levels.low, levels.high) + 0.5);
  // An empty range leaves only zeros.
  return on_levels(node.input(0), levels, ops::maximum(step, std::numeric_limits<float>::min()), zero, -1);
}

Expr quantize_and_dequantize(const Node& node) {
  const Expr x = node.input(0);
  const bool is_v3 = node.type == "QuantizeAndDequantizeV3";
  const bool is_signed = node.flag("signed_input", true);
  const Levels levels(is_v3 ? node.constant_integer(3) : node.integer("num_bits", 8), is_signed,
                      is_signed && node.flag("narrow_range"));
  const int64_t axis = node.integer("axis", -1);
  Ints others = iota(0, x.rank());
  std::erase(others, axis);
  const bool is_given = node.flag("range_given", is_v3);
  const Expr min = is_given ? node.input(1) : reduced(ops::reduce_min, x, others, false);
  const Expr max = is_given ? node.input(2) : reduced(ops::reduce_max, x, others, false);
  const Expr step = ops::maximum(levels.symmetric_step(min, max), std::numeric_limits<float>::min());
  return on_levels(x, levels, step, {}, axis);
}

Expr dequantize(const Node& node) {
  const Expr x = node.input(0);
  const std::string mode = node.text("mode", "MIN_COMBINED");
  const bool is_signed = !is_unsigned(x.dtype());
  const Levels levels(bit_width(x.dtype()), is_signed, mode == "SCALED" && is_signed && node.flag("narrow_range"));
  const int64_t axis = node.integer("axis", -1);
  const auto parameter = [&](std::size_t i) { return axis < 0 ? reshaped(node.input(i), {}) : node.input(i); };
  const Expr min = parameter(1);
  const Expr step =
      mode == "SCALED" ? levels.symmetric_step(min, parameter(2)) : (parameter(2) - min) / (levels.high - levels.low);
  Expr y = ops::dequantize({x, step}, {{"axis", std::max<int64_t>(axis, 0)}});
  if (mode != "SCALED") {
    const Expr start = mode == "MIN_FIRST" ? ops::select(step > 0, ops::round(min / step) * step, min) : min;
    y = y + along(start - step * levels.low, axis, x.rank());
  }
  return cast_to(y, node.dtype("dtype", DType::Float32));
}

}  // namespace

void add_quantised_importers(ImporterTable& table) {
  table.add("FakeQuantWithMinMaxArgs", [](const Node& node) {
    const auto bound = [&](const char* name, double fallback) {
      return node.builder->scalar(node.real(name, fallback), DType::Float32);
    };
    return fake_quant(node, bound("min", -6), bound("max", 6));
  });
  table.add("FakeQuantWithMinMaxVars", [](const Node& node) {
    return fake_quant(node, reshaped(node.input(1), {}), reshaped(node.input(2), {}));
  });
  table.add("FakeQuantWithMinMaxVarsPerChannel",
            [](const Node& node) { return fake_quant(node, node.input(1), node.input(2)); });
  table.add("QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4", quantize_and_dequantize);
  table.add("Dequantize", dequantize);
}

}  // namespace graphmill::from_tensorflow
