#include "ops/indexing.h"

#include "backends/coreml/forms.h"
#include "backends/coreml/lowerings.h"
#include "backends/coreml/neuralnetwork/converters.h"
#include "lower/padding.h"
#include "lower/slicing.h"
#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/shaping.h"

namespace graphmill::to_coreml {
namespace {

Blob convert_gather(Layers& layers) {
  Blob taken = layers.add("gather", layers.operands(), {{"axis", layers->axis()}});
  if (layers->rank("indices") > 0 || layers->rank() == 1) return taken;
  return layers.add("squeeze", {taken}, {{"axes", Ints{layers->axis()}}});
}

Field scatter_mode(const Op& op) {
  std::string mode = "SCATTER_" + op.text("mode");
  for (char& letter : mode) letter = static_cast<char>(std::toupper(letter));
  return {"mode", mode};
}

Blob convert_along_axis(Layers& layers) {
  object_unless(other_axes_agree(*layers), "Core ML needs indices as large as the data on the other axes");
  const Field axis{"axis", layers->axis()};
  if (layers->is(ops::gather_along_axis)) return layers.add("gatherAlongAxis", layers.operands(), {axis});
  return layers.add("scatterAlongAxis", layers.operands(), {axis, scatter_mode(*layers)});
}

/// The layer slices as Python does: going backwards from before the front, it takes nothing, and the op takes one.
Blob convert_slice(Layers& layers) {
  object_unless(lowering::has_constant_bounds(*layers) && layers->is_constant("stride"),
                "the layer for bounds that are computed is reported to fail on devices");
  if (layers->rank() == 0) return layers["x"];
  const std::vector<ops::SliceRange> ranges = ops::slice_ranges(*layers);
  Ints begins(layers->rank(), 0);
  Ints ends = begins;
  Ints strides(layers->rank(), 1);
  Ints open_begins = strides;
  Ints open_ends = strides;
  for (std::size_t i = 0; const int64_t axis : lowering::sliced_axes(*layers)) {
    const auto bounded = [&](std::string_view name) {
      return std::clamp(layers->ints(name)[i], -largest_dim, largest_dim);
    };
    const Dim& size = layers->shape()[axis];
    const Dim& first = ranges[axis].begin;
    strides[axis] = layers->has("stride") ? bounded("stride") : 1;
    begins[axis] = first.is_constant() ? first.value() : bounded("begin");
    object_unless(strides[axis] > 0 || begins[axis] >= -1 || surely_at_most(-size, begins[axis]),
                  "Core ML would not move the start of the slice to the front");
    const int64_t end = bounded("end");
    const bool is_open =
        strides[axis] > 0 ? surely_at_most(size, end) : end == -largest_dim || surely_at_most(end, -1 - size);
    open_begins[axis] = 0;
    open_ends[axis] = is_open ? 1 : 0;
    ends[axis] = is_open ? 0 : end;
    ++i;
  }
  return layers.add("sliceStatic", {layers["x"]},
                    {{"beginIds", begins},
                     {"beginMasks", open_begins},
                     {"endIds", ends},
                     {"endMasks", open_ends},
                     {"strides", strides}});
}

/// A slice of each axis in turn, as a gather at a range of positions.
Expr slice_by_ranges(Rewriter& op) {
  Expr x = op["x"];
  for (int64_t i = 0; const int64_t axis : lowering::sliced_axes(*op)) {
    const auto entry = [&, at = i++](std::string_view name) {
      return op[name] ? gathered(cast_to(op[name], DType::Int64), at, 0) : op.scalar(1, DType::Int64);
    };
    const auto either = [](const Expr& test, const Expr& a, const Expr& b) {
      return test->scalar() ? (test->scalar() != 0 ? a : b) : ops::select(test, a, b);
    };
    const Expr size = size_value(op, x.dim(axis));
    const Expr step = entry("stride");
    // The end of an open slice is far past what a float counts, so it is bounded before anything is added to it.
    const auto from_front = [&](const Expr& bound) {
      const Expr near = ops::minimum(ops::maximum(bound, -1 - size), size);
      return either(bound < 0, near + size, near);
    };
    const Expr begin = ops::maximum(from_front(entry("begin")), 0);
    const Expr end = from_front(entry("end"));
    const Expr first = either(step > 0, begin, ops::minimum(begin, size - 1));
    x = gathered(x, ops::range_1d(first, either(step > 0, ops::maximum(end, 0), end), step), axis);
  }
  return x;
}

Blob convert_pad(Layers& layers) {
  layers.need_rank(1);
  const std::string& mode = layers->text("mode");
  const Ints amounts = layers->ints("pad");
  object_unless(mode != "wrap" && std::ranges::min(amounts) >= 0, "its layer can neither wrap nor crop");
  if (mode == "constant") {
    const double value = layers->has("constant_val") ? layers->real("constant_val") : 0.0;
    return layers.add("constantPad", {layers["x"]}, {{"value", value}, {"padAmounts", amounts}});
  }
  layers.need_rank(2);
  object_unless(all_are(sublist(amounts, 0, -4), 0), "Core ML can {} only on the last two axes", mode);
  Fields borders;
  for (const int64_t axis : iota(layers->rank() - 2, layers->rank())) {
    const int64_t before = amounts[2 * axis];
    const int64_t after = amounts[2 * axis + 1];
    object_unless(mode != "reflect" || surely_at_most(std::max(before, after) + 1, layers->shape()[axis]),
                  "Core ML can reflect only once");
    borders.emplace_back("borderAmounts", Fields{{"startEdgeSize", before}, {"endEdgeSize", after}});
  }
  return layers.add("padding", {layers["x"]},
                    {{mode == "reflect" ? "reflection" : "replication", Fields()}, {"paddingAmounts", borders}});
}

}  // namespace

void add_indexing_converters(LayerConverters& converters) {
  converters.add({ops::gather}, convert_gather);
  converters.add({ops::gather_along_axis, ops::scatter_along_axis}, convert_along_axis);
  converters.add({ops::gather_nd}, [](Layers& layers) {
    object_unless(layers->integer("batch_dims") == 0, "its layer has no batch axes");
    return layers.add("gatherND", layers.operands());
  });
  converters.add({ops::scatter_nd}, [](Layers& layers) {
    object_unless(layers->rank("indices") > 1, "Core ML needs a list of places");
    return layers.add("scatterND", layers.operands(), {scatter_mode(*layers)});
  });
  converters.add_direct(ops::non_zero, "whereNonZero");
  converters.add({ops::slice_by_index}, convert_slice);
  converters.add({ops::pad}, convert_pad);

  add_indexing_lowerings(converters.lowerings);
  converters.lowerings.add({ops::slice_by_index}, slice_by_ranges);
  converters.lowerings.add({ops::pad}, lowering::pad_by_gathers);
}

}  // namespace graphmill::to_coreml
