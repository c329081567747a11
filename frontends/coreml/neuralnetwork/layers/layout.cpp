#include "ops/layout.h"

#include "frontends/coreml/neuralnetwork/layer.h"
#include "ops/algebra.h"
#include "ops/positional.h"
#include "ops/shaping.h"

namespace graphmill::from_coreml {
namespace {

using namespace ops;

Exprs parts_of(const Layer& layer) {
  const Exprs parts = layer.inputs(1);
  const auto is_like_first = [&](const Expr& part) { return part.dtype() == parts[0].dtype(); };
  return std::ranges::all_of(parts, is_like_first) ? parts : as_numbers(parts);
}

/// A scalar is [1], so Apple's converter joins single values of different ranks.
Exprs concatenation(const Layer& layer) {
  Exprs parts = parts_of(layer);
  const int64_t rank = std::ranges::min(map(parts, std::mem_fn(&Expr::rank)));
  for (Expr& part : parts) {
    if (part.rank() > rank && product(part.shape()) == 1) part = reshaped(part, Shape(rank, 1));
  }
  return layer.as_op("concat",
                     {{"values", parts}, {"axis", layer->integer("axis")}, {"interleave", layer->flag("interleave")}});
}

Expr old_concatenation(const Layer& layer) {
  if (!layer->flag("sequenceConcat")) return concatenated(parts_of(layer), -3);
  return concatenated(map(iota(0, std::ssize(layer.inputs(1))), [&](int64_t i) { return layer.sequence(i); }), 0);
}

/// Where the parts cannot be equal, the first ones are longer.
Exprs split_along(const Layer& layer) {
  const Expr x = layer.input();
  const int64_t axis = layer->integer("axis");
  Shape sizes = to_shape(layer->sizes("splitSizes"));
  const int64_t count = layer.output_count();
  if (sizes.empty()) {
    require(layer->size("numSplits") == count, "numSplits is not the number of outputs");
    sizes = map(iota(0, count), [&](int64_t i) { return (x.dim(axis) + (count - 1 - i)) / count; });
  }
  return split.all({x, shape_value(layer.builder(), sizes)}, {{"axis", axis}});
}

/// Each item of the batch is reshaped by itself.
Expr old_reshape(const Layer& layer) {
  const Expr x = layer.sequence();
  Shape target = to_shape(layer->sizes("targetShape"));
  require(target.size() == 3 || target.size() == 4, "targetShape must have 3 or 4 sizes, not {}", target.size());
  if (target.size() == 3) target.insert(target.begin(), x.dim(0));
  const bool stays_in_step = target[0] == x.dim(0);
  const int64_t channels = layer->word("mode") == "CHANNEL_LAST" ? -1 : 2;
  if (channels == -1) target = picked(target, {0, 2, 3, 1});
  target.insert(target.begin() + (stays_in_step ? 1 : 0), x.dim(1));
  const auto batch_first = [&](const Expr& y) { return stays_in_step ? y : moved_axis(y, 1, 0); };
  return batch_first(moved_axis(reshaped(moved_axis(batch_first(x), 2, channels), target), channels, 2));
}

Expr flatten(const Layer& layer) {
  const Expr x = moved_axis(layer.input(), -3, layer->word("mode") == "CHANNEL_LAST" ? -1 : -3);
  return reshaped(x, joined(sublist(x.shape(), 0, -3), {product(sublist(x.shape(), -3)), 1, 1}));
}

/// Its four axes are the sequence, C, H and W.
Expr permute(const Layer& layer) {
  const Ints order = normal_axes(layer->sizes("axis", {0, 1, 2, 3}), 4);
  if (order[0] == 0 && layer.input().rank() == 4) return transposed(layer.input(), order);
  Ints perm = picked<int64_t>({0, 2, 3, 4}, order);
  perm.insert(perm.begin() + 1, 1);
  return transposed(layer.sequence(), perm);
}

Expr squeeze_axes(const Layer& layer) {
  return layer->flag("squeezeAll") ? squeeze(layer.input()) : squeezed(layer.input(), layer->ints("axes"));
}

/// The repetitions are for the last axes.
Expr tile_last_axes(const Layer& layer) {
  const Expr x = layer.input();
  const Expr reps = layer.input_count() > 1 ? layer.vector(1) : layer.builder().ints(layer->sizes("reps"));
  const Ints ones(std::max<int64_t>(x.rank() - reps.dim(0).value(), 0), 1);
  return tile(x, ones.empty() ? reps : concatenated({layer.builder().ints(ones), reps}, 0));
}

Expr reverse(const Layer& layer) {
  Expr x = layer.input();
  for (int64_t axis = 0; const int64_t is_reversed : layer->ints("reverseDim")) {
    if (is_reversed != 0) x = reversed(x, axis);
    ++axis;
  }
  return x;
}

/// In its other mode, an amount is the size to which that side makes the axis grow.
Expr constant_padding(const Layer& layer) {
  const Expr x = layer[0];
  Expr amounts = layer.input_count() > 1 ? layer.vector(1) : layer.builder().ints(layer->sizes("padAmounts"));
  if (layer->flag("padToGivenOutputSizeMode")) {
    const Shape sizes = map(iota(0, 2 * x.rank()), [&](int64_t side) { return x.dim(side / 2); });
    amounts = maximum(amounts - shape_value(layer.builder(), sizes), 0);
  }
  return pad(x, amounts, layer->real("value"));
}

void add_reshapes(LayerTable& table) {
  table["getShape"] = [](const Layer& layer) { return shape(layer.input()); };
  table["reshapeStatic"] = [](const Layer& layer) { return reshape(layer.input(), layer->ints("targetShape")); };
  table["reshapeDynamic"] = [](const Layer& layer) { return reshape(layer.input(), layer.vector(1)); };
  table["reshapeLike"] = [](const Layer& layer) { return reshape(layer.input(), shape(layer.input(1))); };
  table["rankPreservingReshape"] = [](const Layer& layer) {
    return reshape({layer.input(), layer->ints("targetShape")}, {{"copy_zeros", true}});
  };
  table["broadcastToStatic"] = [](const Layer& layer) {
    return broadcast_to(layer.input(), layer->sizes("targetShape"));
  };
  table["broadcastToDynamic"] = [](const Layer& layer) { return broadcast_to(layer.input(), layer.vector(1)); };
  table["broadcastToLike"] = [](const Layer& layer) { return broadcast_to(layer.input(), shape(layer.input(1))); };
  table["expandDims"] = [](const Layer& layer) { return unsqueezed(layer.input(), layer->ints("axes")); };
  table["squeeze"] = squeeze_axes;
  table["flattenTo2D"] = [](const Layer& layer) {
    return layer.as_op("flatten2d", {{"x", layer.input()}, {"axis", layer->integer("axis")}});
  };
  table["reshape"] = old_reshape;
  table["flatten"] = flatten;
}

}  // namespace

void add_layout_layers(LayerTable& table) {
  add_reshapes(table);
  table["transpose"] = [](const Layer& layer) { return transpose({layer.input()}, {{"perm", layer->ints("axes")}}); };
  table["permute"] = permute;
  table["concatND"] = concatenation;
  table["concat"] = old_concatenation;
  table["stack"] = [](const Layer& layer) { return stacked(parts_of(layer), layer->integer("axis")); };
  table["splitND"] = split_along;
  table["split"] = [](const Layer& layer) { return chunks(layer.input(), -3, layer.output_count()); };
  table["tile"] = tile_last_axes;
  table["sequenceRepeat"] = [](const Layer& layer) {
    return tile(layer.sequence(), Ints{layer->size("nRepetitions", 1), 1, 1, 1, 1});
  };
  table["reverse"] = reverse;
  table["reverseSeq"] = [](const Layer& layer) {
    return reverse_sequence({layer.input(), layer.vector(1)}, {{"batch_axis", layer->integer("batchAxis")},
                                                               {"time_axis", layer->integer("sequenceAxis")}});
  };
  table["constantPad"] = constant_padding;
}

}  // namespace graphmill::from_coreml
