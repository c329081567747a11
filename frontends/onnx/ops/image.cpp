#include "frontends/onnx/table.h"
#include "ops/algebra.h"
#include "ops/formulas/images.h"
#include "ops/resize.h"
#include "ops/sampling.h"

namespace graphmill::from_onnx {
namespace {

/// Before opset 20, "linear" and "cubic" could be spelt with "bi".
std::string interpolation(const Node& node, const char* fallback) {
  const std::string mode = node.text("mode", fallback);
  return mode.starts_with("bi") ? mode.substr(2) : mode;
}

/// Upsample, and the first Resize. Its nearest element is the one before where it enlarges, and after where it shrinks.
Expr early_resize(const Node& node, const Expr& scales) {
  const Attributes attributes{{"mode", interpolation(node, "nearest")},
                              {"coordinate_transformation_mode", "asymmetric"}};
  if (node.text("mode", "nearest") != "nearest") return ops::resize({node.input(0), scales}, attributes);
  Expr x = node.input(0);
  const auto step = [&](const Expr& factors, const char* rounding) {
    if (!factors->constant() || factors->constant()->uniform_value() != 1)
      x = ops::resize({x, factors}, joined(attributes, {{"nearest_mode", rounding}}));
  };
  if (node.type() == "Resize") step(ops::minimum(scales, 1), "ceil");
  step(node.type() == "Resize" ? ops::maximum(scales, 1) : scales, "floor");
  return x;
}

Expr upsample(Node& node) {
  if (!node.has("width_scale")) return early_resize(node, node.input_or_attribute(1, "scales"));
  const Reals scales{1, 1, node.real("height_scale"), node.real("width_scale")};
  return early_resize(node, node.builder().constant(Tensor::vector(scales).cast(DType::Float32)));
}

Expr resize(Node& node) {
  if (node.opset() < 11) return early_resize(node, node.input(1));
  const auto unless_empty = [&](std::size_t position) {
    const Expr x = node.optional_input(position);
    return x && x.type().has_rank() && contains(x.shape(), 0) ? Expr() : x;
  };
  const Expr sizes = unless_empty(3);
  const bool crops = node.text("coordinate_transformation_mode", "") == "tf_crop_and_resize";
  return ops::resize({node.input(0), sizes ? Expr() : unless_empty(2), sizes, crops ? unless_empty(1) : Expr()},
                     node.attributes());
}

Exprs grid_sample(Node& node) {
  return node.build(ops::resample, node.inputs(),
                    updated(node.attributes(), {{"mode", interpolation(node, "linear")}}));
}

Expr affine_grid(Node& node) { return formulas::affine_grid(node.input(0), node.input(1), node.flag("align_corners")); }

Exprs roi_align(Node& node) {
  Attributes attributes = node.attributes();
  std::erase_if(attributes, [](const NamedAttribute& each) { return each.name == "coordinate_transformation_mode"; });
  const std::string mode =
      node.text("coordinate_transformation_mode", node.opset() < 16 ? "output_half_pixel" : "half_pixel");
  require(mode == "half_pixel" || mode == "output_half_pixel", "the coordinate_transformation_mode {:?} is unknown",
          mode);
  return node.build(ops::roi_align, node.inputs(), joined(attributes, {{"aligned", mode == "half_pixel"}}));
}

Expr max_roi_pool(Node& node) {
  const Ints bins = node.ints("pooled_shape");
  require(bins.size() == 2 && node.input(0).rank() == 4, "needs an image, and a pooled_shape with 2 entries");
  return formulas::max_roi_pool(node.input(0), node.input(1), bins, node.real("spatial_scale", 1));
}

}  // namespace

void add_image_importers(ImporterTable& table) {
  table.add("Resize", resize);
  table.add("Upsample", upsample);
  table.add("GridSample", grid_sample);
  table.add("AffineGrid", affine_grid);
  table.add("RoiAlign", roi_align);
  table.add("MaxRoiPool", max_roi_pool);
}

}  // namespace graphmill::from_onnx
