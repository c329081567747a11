#include "frontends/onnx/table.h"
#include "ops/algebra.h"
#include "ops/formulas/patches.h"

// Ops that take the patches of an image apart, or put them back.
namespace graphmill::from_onnx {
namespace {

formulas::Slides slides(const Node& node, int64_t count) {
  return map(iota(0, count), [&](int64_t axis) {
    const Ints pads = spatial(node, "pads", 2 * count, 0);
    return formulas::Slide{spatial(node, "strides", count, 1)[axis], spatial(node, "dilations", count, 1)[axis],
                           pads[axis], pads[axis + count]};
  });
}

Expr deform_conv(Node& node) {
  const formulas::Deformation deformation{node.input(2), node.optional_input(4), node.integer("offset_group", 1)};
  return formulas::deform_conv(node.input(0), node.input(1), node.optional_input(3), deformation,
                               slides(node, node.input(0).rank() - 2), node.integer("group", 1));
}

Expr col2im(Node& node) {
  const int64_t count = node.input(1).dim(0).value();
  require(count > 0 && count <= 32, "image_shape cannot have {} entries", count);
  return formulas::col2im(node.input(0), node.input(1), node.input(2), slides(node, count));
}

/// As in onnxruntime, the indices count through the whole result, whatever its shape.
Expr max_unpool(Node& node) {
  const Expr x = node.input(0);
  const int64_t count = x.rank() - 2;
  require(count > 0 && node.has("kernel_shape"), "needs an image and a kernel_shape");
  const Shape sizes = formulas::unpooled_shape(x.shape(), spatial(node, "kernel_shape", count, 1), slides(node, count));
  const Expr shape = node.optional_input(2) ? node.input(2) : shape_value(node.builder(), sizes);
  return formulas::max_unpool(x, node.input(1), shape);
}

}  // namespace

void add_patch_importers(ImporterTable& table) {
  table.add("DeformConv", deform_conv);
  table.add("Col2Im", col2im);
  table.add("MaxUnpool", max_unpool);
}

}  // namespace graphmill::from_onnx
