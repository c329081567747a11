#include "frontends/pytorch/aten/window.h"

#include "frontends/pytorch/table.h"
#include "ops/coordinates.h"
#include "ops/formulas/patches.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "ops/window.h"

namespace graphmill::from_pytorch {
namespace {

using namespace ops;

Ints on_both_sides(const Ints& padding) {
  return map(iota(0, 2 * std::ssize(padding)), [&](int64_t i) { return padding[i / 2]; });
}

Expr convolution(Node& node) {
  const Expr weight = node.tensor("weight");
  const int64_t count = weight.rank() - 2;
  require(count > 0, "the weight {} has no spatial axis", weight.type());
  Convolution layer{.strides = node.ints("stride", count),
                    .dilations = node.ints("dilation", count),
                    .groups = node.integer("groups")};
  if (!node["padding"].get_if<std::string>()) {
    layer.padding = node.ints("padding", count);
  } else if (node.text("padding") != "same") {
    layer.padding = Ints(count, 0);
  }
  node.ignore({"output_padding"});
  if (node.flag("transposed") || node.schema().name.starts_with("aten::conv_transpose"))
    layer.output_padding = node.ints("output_padding", count);
  return layer(node.self(), weight, node.tensor("bias"));
}

struct Pooling {
  explicit Pooling(Node& node)
      : count(spatial_rank(node)),
        kernel(node.ints("kernel_size", count)),
        strides(node.ints("stride").empty() ? kernel : node.ints("stride", count)),
        padding(node.ints("padding", count)),
        attributes{{"kernel_sizes", kernel},
                   {"strides", strides},
                   {"pad", on_both_sides(padding)},
                   {"ceil_mode", node.flag("ceil_mode")}} {
    if (node.has("dilation")) attributes.push_back({"dilations", node.ints("dilation", count)});
  }

  int64_t count;
  Ints kernel;
  Ints strides;
  Ints padding;
  Attributes attributes;
};

Exprs max_pooling(Node& node) {
  const Pooling pool(node);
  return batched(node.self(), pool.count, [&](const Expr& x) {
    const Expr values = max_pool({x}, pool.attributes);
    return node.schema().name.ends_with("indices") ? Exprs{values, max_pool_indices({x}, pool.attributes)} : values;
  });
}

Exprs average_pooling(Node& node) {
  const Pooling pool(node);
  const bool counts_padding = node.flag("count_include_pad");
  return batched(node.self(), pool.count, [&](const Expr& x) {
    const Expr means = avg_pool({x}, joined(pool.attributes, {{"exclude_padding_from_average", !counts_padding}}));
    if (!node.has("divisor_override")) return means;
    // With all the padding spelled out, every window has the same number of elements.
    const Shape after = map(iota(0, pool.count), [&](int64_t i) {
      return max((means.dim(i + 2) - 1) * pool.strides[i] + pool.kernel[i] - x.dim(i + 2) - pool.padding[i], 0);
    });
    const Expr whole = avg_pool({padded(x, to_shape(pool.padding), after)},
                                {{"kernel_sizes", pool.kernel}, {"strides", pool.strides}});
    return whole * (static_cast<double>(element_count(pool.kernel)) / node.real("divisor_override"));
  });
}

/// Window i of m along an axis of n is [floor(i * n / m), ceil((i + 1) * n / m)).
struct AdaptiveWindows {
  AdaptiveWindows(const Expr& x, int64_t axis, const Dim& count) {
    Builder& builder = x.builder();
    const Expr size = gathered(shape(x), axis, 0);
    const Expr total = size_value(builder, count);
    const Expr index = unsqueezed(positions(builder, count), {1});
    begins = floor_div(index * size, total);
    ends = floor_div((index + 1) * size + total - 1, total);
  }

  Expr begins;  // [m, 1]
  Expr ends;
};

/// The windows, if they tile each axis and so are those of a plain pool.
std::optional<Attributes> even_windows(const Expr& x, const Shape& sizes) {
  const Shape plane = sublist(x.shape(), 2);
  if (!is_fixed(plane) || !is_fixed(sizes) || contains(sizes, 0)) return std::nullopt;
  Ints kernel;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    kernel.push_back((plane[i] / sizes[i]).value());
    if (sizes[i] * kernel[i] != plane[i]) return std::nullopt;
  }
  return Attributes{{"kernel_sizes", kernel}, {"strides", kernel}};
}

Shape adaptive_sizes(Node& node) {
  const Shape sizes = node.shape("output_size");
  require(sizes.size() == 1 || std::ssize(sizes) == spatial_rank(node), "the size {} does not fit", sizes);
  return sizes.size() == 1 ? Shape(spatial_rank(node), sizes[0]) : sizes;
}

Exprs adaptive_average(Node& node) {
  const Shape sizes = adaptive_sizes(node);
  return batched(node.self(), std::ssize(sizes), [&](Expr x) {
    if (sizes == sublist(x.shape(), 2)) return x;
    if (sizes == Shape(sizes.size(), 1)) return reduced(reduce_mean, x, iota(2, x.rank()));
    if (const auto windows = even_windows(x, sizes)) return avg_pool({x}, *windows);
    for (const int64_t axis : iota(2, x.rank())) {
      if (x.dim(axis) == sizes[axis - 2]) continue;
      const auto [begins, ends] = AdaptiveWindows(x, axis, sizes[axis - 2]);
      const Expr position = positions_below(gathered(shape(x), axis, 0));
      const Expr shares =
          cast_to((position >= begins) & (position < ends), x.dtype()) / cast_to(ends - begins, x.dtype());
      x = moved_axis(matmul({moved_axis(x, axis, -1), shares}, {{"transpose_y", true}}), -1, axis);
    }
    return x;
  });
}

Exprs adaptive_maximum(Node& node) {
  const Shape sizes = adaptive_sizes(node);
  return batched(node.self(), std::ssize(sizes), [&](Expr x) -> Exprs {
    const Shape plane = sublist(x.shape(), 2);
    if (sizes == Shape(sizes.size(), 1))
      return {reduced(reduce_max, x, iota(2, x.rank())), unsqueezed(reduce_argmax(flattened(x, 2)), iota(2, x.rank()))};
    if (const auto windows = even_windows(x, sizes)) return {max_pool({x}, *windows), max_pool_indices({x}, *windows)};
    // From the last axis back, so that of equal maxima the first in the plane wins.
    Expr places = broadcast_with(reshaped(positions(x.builder(), product(plane)), plane), x);
    for (int64_t axis = x.rank() - 1; axis >= 2; --axis) {
      const auto [begins, ends] = AdaptiveWindows(x, axis, sizes[axis - 2]);
      const Expr members =
          minimum(begins + positions(x.builder(), ceil_div(x.dim(axis), sizes[axis - 2]) + 1), ends - 1);
      const Expr windows = gathered(x, members, axis);
      const Expr best = reduce_argmax({windows}, {{"axis", axis + 1}, {"keep_dims", true}});
      places = squeezed(gather_along_axis({gathered(places, members, axis), best}, {{"axis", axis + 1}}), {axis + 1});
      x = reduced(reduce_max, windows, {axis + 1}, false);
    }
    return {x, places};
  });
}

Expr max_unpooling(Node& node) {
  node.ignore({"stride", "padding"});  // the sizes say it all
  const Shape sizes = node.shape("output_size");
  const Expr x = flattened(node.self(), -std::ssize(sizes));
  const Shape leading = sublist(x.shape(), 0, -1);
  const Expr zeros = full(node.builder(), joined(leading, {product(sizes)}), 0, x.dtype());
  const Expr places = flattened(node.tensor("indices"), -std::ssize(sizes));
  return reshaped(scatter_along_axis({zeros, places, x}, {{"axis", -1}}), joined(leading, sizes));
}

formulas::Slides slides_of(Node& node) {
  const Ints strides = node.ints("stride", 2);
  const Ints dilations = node.ints("dilation", 2);
  const Ints padding = node.ints("padding", 2);
  require(!contains(strides, 0), "a stride is 0");
  return map(iota(0, 2), [&](int64_t i) { return formulas::Slide{strides[i], dilations[i], padding[i], padding[i]}; });
}

Exprs image_to_columns(Node& node) {
  const Ints kernel = node.ints("kernel_size", 2);
  const formulas::Slides slides = slides_of(node);
  return batched(node.self(), 2, [&](const Expr& x) {
    Builder& builder = x.builder();
    const Shape padding{slides[0].before, slides[1].before};
    const Expr image = padded(x, padding, padding);
    // [taps, windows] along one axis.
    const auto places = [&](int64_t i) {
      const Dim windows = (image.dim(i + 2) - (kernel[i] - 1) * slides[i].dilation - 1) / slides[i].stride + 1;
      return unsqueezed(positions(builder, kernel[i]) * slides[i].dilation, {1}) +
             positions(builder, windows) * slides[i].stride;
    };
    const Expr pixels =
        unsqueezed(places(0) * size_value(builder, image.dim(3)), {1, 3}) + unsqueezed(places(1), {0, 2});
    return flattened(gathered(flattened(image, 2), flattened(flattened(pixels, 2), 0, 1), 2), 1, 2);
  });
}

Exprs columns_to_image(Node& node) {
  return batched(node.self(), 1, [&](const Expr& x) {
    const Expr sizes = broadcast_to(node.sizes("output_size"), Ints{2});
    return formulas::col2im(x, sizes, node.builder().ints(node.ints("kernel_size", 2)), slides_of(node));
  });
}

Expr deformable_convolution(Node& node) {
  const auto slide = [&](Node::Name stride, Node::Name dilation, Node::Name pad) {
    return formulas::Slide{node.ints(stride, 1)[0], node.ints(dilation, 1)[0], node.ints(pad, 1)[0], node.integer(pad)};
  };
  const Expr mask = node.tensor("mask");
  const formulas::Deformation deformation{node.tensor("offset"), node.flag("use_mask") ? mask : Expr(),
                                          node.integer("offset_groups")};
  return formulas::deform_conv(node.self(), node.tensor("weight"), node.tensor("bias"), deformation,
                               {slide("stride_h", "dilation_h", "pad_h"), slide("stride_w", "dilation_w", "pad_w")},
                               node.integer("groups"));
}

}  // namespace

Expr Convolution::operator()(const Expr& x, const Expr& weight, const Expr& bias) const {
  Attributes attributes{
      {"strides", strides}, {"dilations", dilations}, {"pad", on_both_sides(padding)}, {"groups", groups}};
  if (padding.empty()) attributes.push_back({"pad_type", "same"});
  if (!output_padding.empty()) attributes.push_back({"output_padding", output_padding});
  return batched(x, weight.rank() - 2, [&](const Expr& batch) {
    return (output_padding.empty() ? conv : conv_transpose)({batch, weight, bias}, attributes);
  })[0];
}

int64_t spatial_rank(const Node& node) {
  const std::string_view name = node.schema().name;
  return name[name.find_first_of("123")] - '0';
}

Exprs batched(const Expr& x, int64_t spatial_axes, const std::function<Exprs(const Expr&)>& layer) {
  require(x.rank() >= spatial_axes && x.rank() <= spatial_axes + 2, "needs {} spatial axes, but is given {}",
          spatial_axes, x.type());
  const Ints missing = iota(0, spatial_axes + 2 - x.rank());
  return map(layer(unsqueezed(x, missing)), [&](const Expr& result) { return squeezed(result, missing); });
}

void add_window_importers(AtenTable& table) {
  table.add("convolution _convolution _convolution_mode conv1d conv2d conv3d", convolution);
  table.add("conv_transpose1d conv_transpose2d conv_transpose3d", convolution);
  table.add("torchvision::deform_conv2d", deformable_convolution);
  table.add("max_pool1d max_pool2d max_pool3d", max_pooling);
  table.add("max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices", max_pooling);
  table.add("avg_pool1d avg_pool2d avg_pool3d", average_pooling);
  table.add("adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d", adaptive_average);
  table.add("_adaptive_avg_pool2d _adaptive_avg_pool3d", adaptive_average);
  table.add("adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", adaptive_maximum);
  table.add("max_unpool2d max_unpool3d", max_unpooling);
  table.add("im2col", image_to_columns);
  table.add("col2im", columns_to_image);
}

}  // namespace graphmill::from_pytorch
