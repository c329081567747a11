#include "frontends/pytorch/aten/window.h"
#include "frontends/pytorch/table.h"
#include "ops/coordinates.h"
#include "ops/formulas/images.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/reduction.h"
#include "ops/resize.h"
#include "ops/sampling.h"
#include "ops/selection.h"
#include "ops/shaping.h"
#include "support/numbers.h"

namespace graphmill::from_pytorch {
namespace {

using namespace ops;
using enum DType;

/// An interpolation. Where a scale is given, that maps the coordinates, and not the ratio of the sizes.
struct Upsampling {
  explicit Upsampling(Node& node) : count(spatial_rank(node)), scales(node.reals("scale_factors")) {
    const std::string_view name = node.schema().name;
    const auto is = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
    is_nearest = is("nearest");
    is_exact = is("exact");
    is_cubic = is("cubic");
    is_antialiased = is("_aa");
    aligns_corners = node.flag("align_corners");
    for (const Node::Name each : {"scales", "scales_d", "scales_h", "scales_w"}) {
      if (node.has(each)) scales.push_back(node.real(each));
    }
    require(scales.empty() || std::ssize(scales) == count, "needs a scale for each axis, or none");
    if (node.has("output_size")) sizes = broadcast_to(node.sizes("output_size"), Ints{count});
    require(sizes || !scales.empty(), "needs sizes or scales");
    const char* mapping = aligns_corners ? "align_corners"
                          : !is_nearest  ? "half_pixel"
                          : is_exact     ? "tf_half_pixel_for_nn"
                                         : "asymmetric";
    attributes = {{"mode", is_nearest ? "nearest"
                           : is_cubic ? "cubic"
                                      : "linear"},
                  {"coordinate_transformation_mode", mapping},
                  {"nearest_mode", "floor"},
                  {"axes", iota(2, 2 + count)}};
    if (is_antialiased)
      attributes = joined(attributes, {{"antialias", true}, {"exclude_outside", true}, {"cubic_coeff_a", -0.5}});
  }

  /// Rounding decides which element is the nearest, so these are PyTorch's own steps in float32.
  Ints nearest_sources(int64_t axis, int64_t from, int64_t to) const {
    const float step =
        scales.empty() ? static_cast<float>(from) / static_cast<float>(to) : static_cast<float>(1 / scales[axis]);
    return map(iota(0, to), [&](int64_t i) {
      return std::min(truncated((static_cast<float>(i) + (is_exact ? 0.5F : 0)) * step), from - 1);
    });
  }

  Expr on_fixed_sizes(Expr x, const Ints& from, const Ints& to) const {
    const auto for_each_axis = [&](const auto& holds) { return std::ranges::all_of(iota(0, count), holds); };
    if (is_nearest) {
      for (const int64_t size : to) require(size > 0 && size <= 1 << 24, "cannot resize to {}", to);
      const auto repeats = [&](int64_t axis) {
        return to[axis] % from[axis] == 0 &&
               nearest_sources(axis, from[axis], to[axis]) ==
                   map(iota(0, to[axis]), [&](int64_t i) { return i / (to[axis] / from[axis]); });
      };
      if (for_each_axis(repeats))
        return resize({x, {}, to}, updated(attributes, {{"coordinate_transformation_mode", "asymmetric"}}));
      for (const int64_t axis : iota(0, count)) x = gathered(x, nearest_sources(axis, from[axis], to[axis]), axis + 2);
      return x;
    }
    const auto is_ratio = [&](int64_t axis) {
      return scales[axis] * static_cast<double>(from[axis]) == static_cast<double>(to[axis]);
    };
    if (scales.empty() || aligns_corners || for_each_axis(is_ratio)) return resize({x, {}, to}, attributes);
    const Expr y = by_scales(x);
    require(sublist(y.shape(), 2) == to_shape(to),
            "the scales {} do not give the sizes {} in float32; interpolate by sizes", scales, to);
    return y;
  }

  Expr by_scales(const Expr& x) const { return resize({x, Tensor::vector(scales).cast(Float32)}, attributes); }

  /// With antialiasing, aligning the corners changes only the scale, which the IR's resize cannot say.
  Expr aligned_and_antialiased(Expr x) const {
    Builder& builder = x.builder();
    for (const int64_t axis : iota(2, x.rank())) {
      const Expr from = size_as(builder, x.dim(axis), Float32);
      const Expr to = sizes ? cast_to(gathered(sizes, axis - 2, 0), Float32) : floor(from * scales[axis - 2]);
      const Expr step = select(to > 1, (from - 1) / maximum(to - 1, 1), 0);
      const auto centres = [](const Expr& size) { return cast_to(positions_below(size), Float32) + 0.5; };
      const Expr distance = (unsqueezed(centres(from), {1}) - centres(to) * step) / maximum(step, 1);
      const Expr weights = is_cubic ? cubic_weight(distance, -0.5) : maximum(1 - abs(distance), 0);
      const Expr matrix = cast_to(weights / reduced(reduce_sum, weights, {0}), x.dtype());
      x = moved_axis(matmul(moved_axis(x, axis, -1), matrix), -1, axis);
    }
    return x;
  }

  Expr operator()(const Expr& x) const {
    if (aligns_corners && is_antialiased) return aligned_and_antialiased(x);
    const Shape plane = sublist(x.shape(), 2);
    if (is_fixed(plane) && !contains(plane, 0) && (!sizes || sizes->constant())) {
      const auto scaled = [&](int64_t axis) {
        return truncated(static_cast<double>(plane[axis].value()) * scales[axis]);
      };
      return on_fixed_sizes(x, fixed(plane), sizes ? fixed(sizes->elements()) : map(iota(0, count), scaled));
    }
    if (scales.empty() || (sizes && aligns_corners)) {
      // With a size for every axis, Core ML can take them at run time.
      const Expr all = concatenated({sliced(shape(x), 0, 0, 2), sizes}, 0);
      return resize({x, {}, all}, updated(attributes, {{"axes", Ints()}}));
    }
    return by_scales(x);
  }

  int64_t count;
  Reals scales;
  Expr sizes;
  bool is_nearest;
  bool is_exact;
  bool is_cubic;
  bool is_antialiased;
  bool aligns_corners;
  Attributes attributes;
};

/// On the last three axes, whatever comes before them.
Importer shuffling(const OpDef& def, Node::Name factor) {
  return [&def, factor](Node& node) {
    const Expr x = node.self();
    const Expr y =
        def({x.rank() == 3 ? unsqueezed(x, {0}) : flattened(x, 0, -4)}, {{"block_size", node.integer(factor)}});
    return reshaped(y, joined(sublist(x.shape(), 0, -3), sublist(y.shape(), 1)));
  };
}

Expr channel_shuffle(Node& node) {
  const int64_t groups = node.integer("groups");
  require(groups > 0, "cannot make {} groups", groups);
  const Expr order = reshaped(positions(node.builder(), node.self().dim(1)), {groups, -1});
  return gathered(node.self(), flattened(transposed(order, {1, 0})), 1);
}

Expr grid_sample(Node& node) {
  const auto choice = [&](Node::Name name, const Texts& names) {
    return names[normal_axis(node.integer(name), std::ssize(names))];
  };
  return resample({node.self(), node.tensor("grid")},
                  {{"mode", choice("interpolation_mode", {"linear", "nearest", "cubic"})},
                   {"padding_mode", choice("padding_mode", {"zeros", "border", "reflection"})},
                   {"align_corners", node.flag("align_corners")}});
}

Expr suppress(Node& node) {
  const Expr boxes = node.self();
  const Expr kept = non_maximum_suppression(unsqueezed(boxes, {0}), unsqueezed(node.tensor("scores"), {0, 1}),
                                            boxes.dim(0).is_constant() ? boxes.dim(0).value() : largest_dim,
                                            node.tensor("iou_threshold", boxes.dtype()));
  return gathered(kept, 2, 1);
}

Expr align_regions(Node& node) {
  const Expr regions = node.tensor("rois");
  return roi_align({node.self(), sliced(regions, 1, 1, 5), cast_to(gathered(regions, 0, 1), Int64)},
                   {{"output_height", node.integer("pooled_height")},
                    {"output_width", node.integer("pooled_width")},
                    {"spatial_scale", node.real("spatial_scale")},
                    {"aligned", node.flag("aligned")},
                    {"sampling_ratio", std::max<int64_t>(node.integer("sampling_ratio"), 0)}});
}

Exprs pool_regions(Node& node) {
  const Ints bins{node.integer("pooled_height"), node.integer("pooled_width")};
  return {formulas::max_roi_pool(node.self(), node.tensor("rois"), bins, node.real("spatial_scale")), Expr()};
}

}  // namespace

void add_image_importers(AtenTable& table) {
  const auto upsample = [](Node& node) { return batched(node.self(), spatial_rank(node), Upsampling(node)); };
  table.add("upsample_nearest1d upsample_nearest2d upsample_nearest3d", upsample);
  table.add("_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d", upsample);
  table.add("upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d", upsample);
  table.add("_upsample_bilinear2d_aa _upsample_bicubic2d_aa", upsample);
  table.add("pixel_shuffle", shuffling(pixel_shuffle, "upscale_factor"));
  table.add("pixel_unshuffle", shuffling(pixel_unshuffle, "downscale_factor"));
  table.add("channel_shuffle native_channel_shuffle", channel_shuffle);
  table.add("grid_sampler grid_sampler_2d grid_sampler_3d", grid_sample);
  table.add("affine_grid_generator", [](Node& node) {
    return formulas::affine_grid(node.self(), node.sizes("size"), node.flag("align_corners"));
  });
  table.add("torchvision::nms", suppress);
  table.add("torchvision::roi_align", align_regions);
  table.add("torchvision::roi_pool", pool_regions);
}

}  // namespace graphmill::from_pytorch
