#include "ops/layout.h"

#include "backends/coreml/neuralnetwork/converters.h"
#include "lower/shapes.h"
#include "ops/random.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

namespace graphmill::to_coreml {
namespace {

using Converter = LayerConverters::Converter;

bool has_few_flexible_sizes(const Value& value) {
  return std::ranges::count(value.shape(), false, &Dim::is_constant) <= 1;
}

Blob convert_reshape(Layers& layers) {
  const Value& result = layers->result();
  if (layers->rank() <= 1 && result.rank() <= 1) return layers["x"];
  if (layers->is_constant("shape") && has_few_flexible_sizes(result))
    return layers.reshaped(layers["x"], result.shape());
  for (const int64_t axis : iota(0, result.rank()))
    object_unless(!lowering::may_copy_size(*layers, axis), "its layer cannot copy a size");
  return layers.add("reshapeDynamic", layers.operands());
}

Blob convert_axes(Layers& layers) {
  const int64_t rank = layers->result().rank();
  if (std::max<int64_t>(rank, 1) == std::max<int64_t>(layers->rank(), 1)) return layers["x"];
  if (rank == 0 || layers->rank() == 0) return layers.reshaped(layers["x"], Shape(rank, 1));
  if (!layers->has("axes")) return layers.add("squeeze", {layers["x"]}, {{"squeezeAll", true}});
  return layers.add(layers->is(ops::squeeze) ? "squeeze" : "expandDims", {layers["x"]},
                    {{"axes", normal_axes(layers->ints("axes"), std::max(rank, layers->rank()))}});
}

Blobs convert_split(Layers& layers) {
  if (layers->result_count() == 1) return layers["x"];
  const Fields parameters{{"axis", layers->axis()}, {"splitSizes", layers->ints("split_sizes")}};
  return layers.add({"splitND", {layers["x"]}, parameters, layers->result_count()});
}

Blob convert_tile(Layers& layers) {
  if (layers->rank() == 0) return layers["x"];
  if (!layers->is_constant("reps")) return layers.add("tile", layers.operands());
  return layers.add("tile", {layers["x"]}, {{"reps", layers->ints("reps")}});
}

Ints blob_shape(const Value& value) { return value.rank() == 0 ? Ints{1} : fixed(value.shape()); }

/// The op also broadcasts its shape against its data, which a product does and the layer does not.
Blob convert_broadcast(Layers& layers) {
  const Value& result = layers->result();
  if (result.type().is_fixed())
    return layers.add("broadcastToStatic", {layers["x"]}, {{"targetShape", blob_shape(result)}});
  if (layers->elements("shape") == result.shape()) return layers.add("broadcastToDynamic", layers.operands());
  return layers.add("multiplyBroadcastable",
                    {layers["x"], layers.add("fillDynamic", {layers["shape"]}, {{"value", 1}})});
}

/// A layer that makes a blob has one kind for a shape that is a parameter, and one for a shape that is an input.
Blob generate(Layers& layers, std::string_view with_parameter, std::string_view with_input, Fields parameters) {
  const Value& result = layers->result();
  if (!result.type().is_fixed()) return layers.add(with_input, {layers["shape"]}, parameters);
  return layers.add(with_parameter, {},
                    parameters.add({{layers->is(ops::fill) ? "targetShape" : "outputShape", blob_shape(result)}}));
}

Converter reorganisation(std::string_view mode) {
  return [mode](Layers& layers) {
    object_unless(layers->integer("block_size") > 1, "Core ML needs a block above 1");
    if (mode == "PIXEL_SHUFFLE") layers.need_ios14();
    return layers.add("reorganizeData", {layers["x"]}, {{"mode", mode}, {"blockSize", layers->integer("block_size")}});
  };
}

Converter reduction(std::string_view kind, bool needs_floats = false) {
  return [=](Layers& layers) {
    if (needs_floats) layers.need_floats();
    object_unless(!layers->axes().empty(), "Core ML needs at least one axis");
    return layers.add(kind, {layers["x"]}, {{"axes", layers->axes()}, {"keepDims", layers->flag("keep_dims")}});
  };
}

Blob convert_extreme_position(Layers& layers) {
  object_unless(!layers->flag("select_last"), "Core ML cannot pick the last among equals");
  return layers.add(layers->is(ops::reduce_argmax) ? "argMax" : "argMin", {layers["x"]},
                    {{"axis", layers->axis()}, {"removeDim", !layers->flag("keep_dims") && layers->rank() > 1}});
}

Blobs convert_topk(Layers& layers) {
  Fields parameters{{"axis", layers->axis()}, {"useBottomK", layers->flag("ascending")}};
  if (!layers->is_constant("k")) return layers.add({"topK", layers.operands(), parameters, 2});
  return layers.add({"topK", {layers["x"]}, parameters.add({{"K", layers->integer("k")}}), 2});
}

Blob convert_cumsum(Layers& layers) {
  Fields parameters{{"excludeFinalSum", layers->flag("exclusive")}, {"reverse", layers->flag("reverse")}};
  if (!layers->is_constant("axis")) return layers.add("cumSum", layers.operands(), parameters);
  return layers.add("cumSum", {layers["x"]}, parameters.add({{"axis", layers->axis()}}));
}

void add_generators(LayerConverters& converters) {
  converters.add({ops::fill}, [](Layers& layers) {
    return generate(layers, "fillStatic", "fillDynamic", {{"value", layers->real("value")}});
  });
  converters.add({ops::random_uniform}, [](Layers& layers) {
    return generate(
        layers, "randomUniformStatic", "randomUniformDynamic",
        {{"seed", layers->integer("seed")}, {"minVal", layers->real("low")}, {"maxVal", layers->real("high")}});
  });
  converters.add({ops::random_normal}, [](Layers& layers) {
    return generate(
        layers, "randomNormalStatic", "randomNormalDynamic",
        {{"seed", layers->integer("seed")}, {"mean", layers->real("mean")}, {"stdDev", layers->real("stddev")}});
  });
  converters.add({ops::range_1d}, [](Layers& layers) {
    object_unless(lowering::has_scalar_operands(*layers), "Core ML needs scalars");
    if (!layers->is_constant("start") || !layers->is_constant("step"))
      return layers.add("rangeDynamic", {layers["end"], layers["start"], layers["step"]});
    return layers.add("rangeDynamic", {layers["end"]},
                      {{"startValue", layers->real("start")}, {"stepSizeValue", layers->real("step")}});
  });
  converters.lowerings.add({ops::range_1d}, lowering::range_of_scalars);
}

// `reduce_log_sum_exp` has no converter: it overflows on the Neural Engine, and its decomposition does not.
void add_reductions(LayerConverters& converters) {
  using namespace ops;
  converters.add({reduce_sum}, reduction("reduceSum"));
  converters.add({reduce_prod}, reduction("reduceProd"));
  converters.add({reduce_max}, reduction("reduceMax"));
  converters.add({reduce_min}, reduction("reduceMin"));
  converters.add({reduce_sum_square}, reduction("reduceSumSquare"));
  converters.add({reduce_l1_norm}, reduction("reduceL1"));
  converters.add({reduce_l2_norm}, reduction("reduceL2", true));
  converters.add({reduce_mean}, reduction("reduceMean", true));
  converters.add({reduce_log_sum}, reduction("reduceLogSum", true));
  converters.add({reduce_argmax, reduce_argmin}, convert_extreme_position);
  converters.add({topk}, convert_topk);
  converters.add({cumsum}, convert_cumsum);
  converters.lowerings.add({reduce_sum, reduce_prod, reduce_max, reduce_min},
                           [](Rewriter& op) { return op->axes().empty() ? op["x"] : Expr(); });
}

}  // namespace

void add_layout_converters(LayerConverters& converters) {
  converters.add_direct(ops::shape, "getShape");
  converters.add({ops::reshape}, convert_reshape);
  converters.add({ops::squeeze, ops::expand_dims}, convert_axes);
  converters.add({ops::transpose}, [](Layers& layers) {
    if (layers->rank() <= 1) return layers["x"];
    return layers.add("transpose", {layers["x"]}, {{"axes", ops::permutation(*layers)}});
  });
  converters.add({ops::concat}, [](Layers& layers) {
    if (layers->operand_count() == 1) return layers.operands()[0];
    return layers.add("concatND", layers.operands(), {{"axis", layers->axis()}});
  });
  converters.add({ops::split}, convert_split);
  converters.add({ops::tile}, convert_tile);
  converters.add({ops::broadcast_to}, convert_broadcast);
  converters.add({ops::space_to_depth}, reorganisation("SPACE_TO_DEPTH"));
  converters.add({ops::depth_to_space}, reorganisation("DEPTH_TO_SPACE"));
  converters.add({ops::pixel_shuffle}, reorganisation("PIXEL_SHUFFLE"));
  converters.lowerings.add_if(
      {ops::reshape}, [](const Op& op) { return op.flag("copy_zeros"); }, lowering::reshape_to_explicit_shape);
  add_generators(converters);
  add_reductions(converters);
}

}  // namespace graphmill::to_coreml
