#include "import/layers.h"

#include "import/layouts.h"
#include "ops/algebra.h"
#include "ops/batch_blocks.h"
#include "ops/layout.h"
#include "ops/normalisation.h"
#include "ops/shaping.h"
#include "ops/window.h"

namespace graphmill::layers {
namespace {

Expr in_layout(Channels channels, const Expr& x, int64_t rank, const std::function<Expr(const Expr&)>& layer) {
  return channels == Channels::Last ? with_channels_last(with_rank(x, rank), layer) : layer(with_rank(x, rank));
}

Attributes attributes_of(const Geometry& geometry) {
  return {{"strides", geometry.strides},
          {"dilations", geometry.dilations},
          {"pad", geometry.is_same ? Ints() : geometry.pad},
          {"pad_type", geometry.is_same ? "same" : "custom"}};
}

/// [..., a, b] as [b, a, ...]
Expr with_window_last(const Expr& kernel) {
  const int64_t rank = kernel.rank();
  require(rank >= 3, "a kernel needs a spatial axis and two for channels, unlike {}", kernel.type());
  return transposed(kernel, joined({rank - 1, rank - 2}, iota(0, rank - 2)));
}

int64_t entry(const Ints& list, int64_t position, int64_t fallback) {
  require(list.empty() || position < std::ssize(list), "{} lacks an entry for each spatial axis", list);
  return list.empty() ? fallback : list[position];
}

/// The `pad` and `output_padding` that bring a transposed convolution to `sizes`, if they are constant.
std::optional<Attributes> fixed_cropping(const Expr& x, const Expr& weight, const Shape& sizes,
                                         const Geometry& geometry) {
  Ints pad;
  Ints extra;
  for (const int64_t i : iota(0, std::ssize(sizes))) {
    const Dim whole = (x.dim(i + 2) - 1) * entry(geometry.strides, i, 1) +
                      (weight.dim(i + 2) - 1) * entry(geometry.dilations, i, 1) + 1;
    const Dim excess = whole - sizes[i];
    if (!excess.is_constant()) return std::nullopt;
    const int64_t before = geometry.is_same ? std::max<int64_t>(excess.value(), 0) / 2 : entry(geometry.pad, 2 * i, 0);
    const int64_t after = excess.value() - before;
    pad = joined(pad, {before, std::max<int64_t>(after, 0)});
    extra.push_back(std::max<int64_t>(-after, 0));
  }
  return Attributes{{"pad", pad}, {"output_padding", extra}};
}

/// The whole result of a transposed convolution, cut or extended to sizes that are known only when it runs.
Expr cropped_to(const Expr& whole, const Expr& sizes, const Geometry& geometry) {
  Builder& builder = whole.builder();
  const int64_t count = whole.rank() - 2;
  const auto for_each_axis = [&](const auto& amount) { return map(iota(0, count), amount); };
  const Expr excess = sliced(ops::shape(whole), 0, 2, to_the_end) - sizes;
  const Expr before = geometry.is_same
                          ? ops::floor_div(ops::maximum(excess, 0), 2)
                          : builder.ints(for_each_axis([&](int64_t i) { return entry(geometry.pad, 2 * i, 0); }));
  // The result reaches less than a stride past the last window.
  const Ints room = for_each_axis([&](int64_t i) { return entry(geometry.strides, i, 1) - 1; });
  return ops::slice_by_index(padded(whole, Shape(count, 0), to_shape(room)), before, before + sizes,
                             iota(2, count + 2));
}

Expr pool(const OpDef& def, const Expr& x, const Ints& window, const Geometry& geometry, const Attributes& more) {
  return in_layout(geometry.channels, x, std::ssize(window) + 2, [&](const Expr& image) {
    return def({image}, joined(joined(attributes_of(geometry), {{"kernel_sizes", window}}), more));
  });
}

}  // namespace

Expr with_rank(const Expr& x, int64_t rank) {
  if (x.type().has_rank()) {
    require(x.rank() == rank, "needs an operand with {} axes, not {}", rank, x.type());
    return x;
  }
  return ops::transpose({x}, {{"perm", iota(0, rank)}});
}

Ints spatial_entries(const Ints& list, Channels channels, int64_t per_axis) {
  return channels == Channels::Last ? sublist(list, per_axis, -per_axis) : sublist(list, 2 * per_axis);
}

Expr convolution(const Expr& x, const Expr& kernel, const Expr& bias, const Geometry& geometry) {
  return in_layout(geometry.channels, x, kernel.rank(), [&](const Expr& image) {
    const Expr weight = with_window_last(kernel);
    const bool is_known = image.dim(1).is_constant() && weight.dim(1).is_constant() && weight.dim(1) != 0;
    const int64_t groups = is_known ? std::max<int64_t>(image.dim(1).value() / weight.dim(1).value(), 1) : 1;
    return ops::conv({image, weight, bias}, joined(attributes_of(geometry), {{"groups", groups}}));
  });
}

Expr depthwise_convolution(const Expr& x, const Expr& kernel, const Expr& bias, const Geometry& geometry) {
  return in_layout(geometry.channels, x, kernel.rank(), [&](const Expr& image) {
    const Expr grouped = reshaped(kernel, joined(sublist(kernel.shape(), 0, -2), {1, kernel.dim(-2) * kernel.dim(-1)}));
    return ops::conv({image, with_window_last(grouped), bias},
                     joined(attributes_of(geometry), {{"groups", kernel.dim(-2).value()}}));
  });
}

Expr transposed_convolution(const Expr& x, const Expr& kernel, const Expr& bias, const Expr& sizes,
                            const Geometry& geometry, int64_t groups) {
  return in_layout(geometry.channels, x, kernel.rank(), [&](const Expr& image) {
    const Expr weight = with_window_last(kernel);
    const Expr wanted = reshaped(cast_to(sizes, DType::Int64), {weight.rank() - 2});
    const Attributes steps{{"strides", geometry.strides}, {"dilations", geometry.dilations}, {"groups", groups}};
    if (const auto cropping = fixed_cropping(image, weight, wanted->elements(), geometry))
      return ops::conv_transpose({image, weight, bias}, joined(steps, *cropping));
    const Expr y = cropped_to(ops::conv_transpose({image, weight}, steps), wanted, geometry);
    return affine(y, {}, along(bias, 1, y.rank()));
  });
}

Expr max_pool(const Expr& x, const Ints& window, const Geometry& geometry) {
  return pool(ops::max_pool, x, window, geometry, {});
}

Expr average_pool(const Expr& x, const Ints& window, const Geometry& geometry) {
  return pool(ops::avg_pool, x, window, geometry, {{"exclude_padding_from_average", true}});
}

Expr batch_norm(const Expr& x, int64_t axis, const Expr& mean, const Expr& variance, const Expr& gamma,
                const Expr& beta, double epsilon) {
  const auto typed = [&](const Expr& vector) { return vector ? cast_to(vector, x.dtype()) : vector; };
  const Expr y = ops::batch_norm({moved_axis(x, axis, 1), typed(mean), typed(variance), typed(gamma), typed(beta)},
                                 {{"epsilon", epsilon}});
  return moved_axis(y, 1, axis);
}

Expr local_response_norm(const Expr& x, int64_t radius, double bias, double alpha, double beta) {
  require(radius >= 0 && radius <= largest_dim, "the radius cannot be {}", radius);
  const int64_t size = 2 * radius + 1;
  return in_layout(Channels::Last, x, 4, [&](const Expr& image) {
    return ops::local_response_norm(
        {image}, {{"size", size}, {"k", bias}, {"alpha", alpha * static_cast<double>(size)}, {"beta", beta}});
  });
}

Expr depth_to_space(const Expr& x, int64_t block, Channels channels) {
  return in_layout(channels, x, 4,
                   [&](const Expr& image) { return ops::depth_to_space({image}, {{"block_size", block}}); });
}

Expr space_to_depth(const Expr& x, int64_t block, Channels channels) {
  return in_layout(channels, x, 4,
                   [&](const Expr& image) { return ops::space_to_depth({image}, {{"block_size", block}}); });
}

Expr space_to_batch(const Expr& x, const Ints& block, const Expr& pads) {
  Builder& builder = x.builder();
  const int64_t others = x.rank() - 1 - std::ssize(block);
  require(others >= 0, "the block {} has too many axes for {}", block, x.type());
  const Expr spatial = reshaped(cast_to(pads, DType::Int64), {2 * std::ssize(block)});
  const Expr amounts = concatenated({builder.ints({0, 0}), spatial, builder.ints(Ints(2 * others, 0))}, 0);
  return ops::space_to_batch({ops::pad(x, amounts)}, {{"block_shape", joined(block, Ints(others, 1))}});
}

Expr batch_to_space(const Expr& x, const Ints& block, const Expr& crops) {
  const int64_t count = std::ssize(block);
  require(count < x.rank(), "the block {} has too many axes for {}", block, x.type());
  const Expr whole = ops::batch_to_space({x}, {{"block_shape", joined(block, Ints(x.rank() - 1 - count, 1))}});
  const Expr amounts = reshaped(cast_to(crops, DType::Int64), {count, 2});
  const Expr ends = sliced(ops::shape(whole), 0, 1, count + 1) - gathered(amounts, 1, 1);
  return ops::slice_by_index(whole, gathered(amounts, 0, 1), ends, iota(1, count + 1));
}

}  // namespace graphmill::layers
