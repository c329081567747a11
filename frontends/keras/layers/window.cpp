#include "frontends/keras/call.h"
#include "ops/reduction.h"

namespace graphmill::from_keras {
namespace {

using layers::Channels;

int64_t first_spatial_axis(const Call& call) { return call.channels() == Channels::First ? 2 : 1; }

/// Theano convolves, where the other backends correlate.
Expr kernel_of(Call& call, int64_t count, std::string_view role = "kernel") {
  Expr kernel = call.weight(role);
  require(kernel.rank() == count + 2, "its {} must have {} axes, unlike {}", role, count + 2, kernel.type());
  for (const int64_t axis : iota(0, call.import.version.is_theano ? count : 0)) kernel = reversed(kernel, axis);
  return kernel;
}

Expr bias_of(Call& call) { return call.weight_if(call["use_bias"].flag(true), "bias"); }

Expr convolution(Call& call, int64_t count) {
  const Expr kernel = kernel_of(call, count);
  const Expr x = layers::with_rank(call.floats(), count + 2);
  if (const int64_t groups = call["groups"].integer(1); groups > 1) {  // they follow from the channels
    const int64_t axis = call.channels() == Channels::First ? 1 : -1;
    require(x.dim(axis).value() == (kernel.dim(-2) * groups).value(), "the channels do not fit {} groups", groups);
  }
  return activated(call, layers::convolution(x, kernel, bias_of(call), geometry_of(call, kernel)));
}

Expr depthwise_convolution(Call& call, int64_t count) {
  const Expr kernel = kernel_of(call, count);
  return activated(call,
                   layers::depthwise_convolution(call.floats(), kernel, bias_of(call), geometry_of(call, kernel)));
}

Expr separable(const Call& call, const Expr& x, const Expr& depthwise, const Expr& pointwise, const Expr& bias) {
  return layers::convolution(layers::depthwise_convolution(x, depthwise, {}, geometry_of(call, depthwise)), pointwise,
                             bias, {.channels = call.channels()});
}

Expr separable_convolution(Call& call, int64_t count) {
  const Expr depthwise = kernel_of(call, count, "depthwise_kernel");
  const Expr pointwise = kernel_of(call, count, "pointwise_kernel");
  return activated(call, separable(call, call.floats(), depthwise, pointwise, bias_of(call)));
}

Expr transposed(const Call& call, const Expr& given, const Expr& kernel, const Expr& bias) {
  const Expr x = layers::with_rank(given, kernel.rank());
  const int64_t count = kernel.rank() - 2;
  const layers::Geometry geometry = geometry_of(call, kernel);
  const Ints extra = call["output_padding"] ? call["output_padding"].ints(count, 0) : Ints();
  const Shape sizes = map(iota(0, count), [&](int64_t i) {
    const int64_t stride = geometry.strides[i];
    const int64_t extent = ((kernel.dim(i) - 1) * geometry.dilations[i] + 1).value();
    const int64_t usual = geometry.is_same ? stride : std::max(extent, stride);
    const int64_t last = extra.empty() ? usual : (geometry.is_same ? extent % 2 : extent) + extra[i];
    return (x.dim(first_spatial_axis(call) + i) - 1) * stride + last;
  });
  return layers::transposed_convolution(x, kernel, bias, shape_value(call.builder(), sizes), geometry);
}

Expr transposed_convolution(Call& call, int64_t count) {
  const Expr kernel = kernel_of(call, count);
  return activated(call, transposed(call, call.floats(), kernel, bias_of(call)));
}

Expr pool(Call& call, int64_t count, decltype(layers::max_pool) kind) {
  const Ints window = call["pool_size"].ints(count, 2);
  return kind(call.x(), window,
              {.channels = call.channels(),
               .is_same = call["padding"].text("valid") == "same",
               .strides = call["strides"] ? call["strides"].ints(count, 1) : window});
}

Expr global_pool(Call& call, int64_t count, const OpDef& reduction) {
  const int64_t first = first_spatial_axis(call);
  return reduced(reduction, layers::with_rank(call.x(), count + 2), iota(first, first + count),
                 call["keepdims"].flag());
}

Expr global_average(Call& call, int64_t count) {
  if (count > 1 || !call.mask()) return global_pool(call, count, ops::reduce_mean);
  const Expr x = call.floats();
  const Expr mask = unsqueezed(call.mask(), {3 - first_spatial_axis(call)});
  const auto total = [&](const Expr& terms) {
    return reduced(ops::reduce_sum, terms, {first_spatial_axis(call)}, call["keepdims"].flag());
  };
  return total(ops::select(mask, x, 0)) / total(cast_to(mask, x.dtype()));
}

/// Keras gives each bin the first of two sizes of window, unless it needs the second.
Expr adaptive_pool(Call& call, int64_t count, decltype(layers::max_pool) kind) {
  Expr x = layers::with_rank(call.x(), count + 2);
  const Ints bins = call["output_size"].ints(count, 1);
  for (const int64_t i : iota(0, count)) {
    const int64_t axis = first_spatial_axis(call) + i;
    const int64_t size = x.dim(axis).value();
    constexpr int64_t most_bins = 1 << 16;
    require(bins[i] > 0 && bins[i] <= std::min(size, most_bins), "cannot pool a size of {} into {} bins", size,
            bins[i]);
    const int64_t small = (size + bins[i] - 1) / bins[i];
    const auto pooled = [&](int64_t width, int64_t stride) {
      Ints window(count, 1);
      Ints strides(count, 1);
      window[i] = width;
      strides[i] = stride;
      return kind(x, window, {.channels = call.channels(), .strides = strides});
    };
    if (size % bins[i] == 0) {
      x = pooled(small, small);
      continue;
    }
    const Ints places = map(iota(0, bins[i]), [&](int64_t bin) {
      const int64_t begin = bin * size / bins[i];
      const int64_t end = ((bin + 1) * size + bins[i] - 1) / bins[i];
      return begin + (end - begin > small ? size - small + 1 : 0);
    });
    x = gathered(concatenated({pooled(small, 1), pooled(small + 1, 1)}, axis), places, axis);
  }
  return x;
}

/// As in Keras, it is a convolution with the identity.
Expr extract_patches(Call& call) {
  constexpr int64_t most_outputs = 4096;
  const Expr x = call.x();
  if (x.rank() != 4 || !is_float(x.dtype())) return {};
  const Ints size = call["size"].ints(2, 1);
  const Shape patch{size[0], size[1], x.dim(call.channels() == Channels::First ? 1 : -1)};
  if (!surely_at_most(product(patch), most_outputs)) return {};
  const Expr places = positions(call.builder(), product(patch));
  const Expr kernel =
      reshaped(cast_to(ops::equal(unsqueezed(places, {1}), places), x.dtype()), joined(patch, {product(patch)}));
  layers::Geometry geometry = geometry_of(call, kernel);
  if (!call["strides"]) geometry.strides = size;
  return layers::convolution(x, kernel, {}, geometry);
}

Expr operand(const Call& call, std::size_t position, std::string_view key) {
  return cast_to(call.tensor(call.argument(position, key)), call.x().dtype());
}

}  // namespace

layers::Geometry geometry_of(const Call& call, const Expr& kernel) {
  const int64_t count = kernel.rank() - 2;
  require(count > 0, "a kernel cannot be {}", kernel.type());
  const std::string padding = call["padding"].text("valid");
  require(padding == "valid" || padding == "same" || (padding == "causal" && count == 1), "the padding cannot be {:?}",
          padding);
  layers::Geometry geometry{.channels = call.channels(),
                            .is_same = padding == "same",
                            .strides = call["strides"].ints(count, 1),
                            .dilations = call["dilation_rate"].ints(count, 1)};
  if (padding == "causal") geometry.pad = {((kernel.dim(0) - 1) * geometry.dilations[0]).value(), 0};
  return geometry;
}

void add_window_layers(Importers& table) {
  using layers::average_pool, layers::max_pool;
  table.add_ranked("Conv# Convolution#", convolution);
  table.add_ranked("DepthwiseConv#", depthwise_convolution);
  table.add_ranked("SeparableConv#", separable_convolution);
  table.add_ranked("Conv#Transpose", transposed_convolution);
  table.add_ranked("MaxPooling#", [](Call& call, int64_t count) { return pool(call, count, max_pool); });
  table.add_ranked("AveragePooling#", [](Call& call, int64_t count) { return pool(call, count, average_pool); });
  table.add_ranked("GlobalMaxPooling#",
                   [](Call& call, int64_t count) { return global_pool(call, count, ops::reduce_max); });
  table.add_ranked("GlobalAveragePooling#", global_average);
  table.add_ranked("AdaptiveMaxPooling#",
                   [](Call& call, int64_t count) { return adaptive_pool(call, count, max_pool); });
  table.add_ranked("AdaptiveAveragePooling#",
                   [](Call& call, int64_t count) { return adaptive_pool(call, count, average_pool); });

  table.add("ops.MaxPool", [](Call& call) { return pool(call, std::max<int64_t>(call.x().rank() - 2, 1), max_pool); });
  table.add("ops.AveragePool",
            [](Call& call) { return pool(call, std::max<int64_t>(call.x().rank() - 2, 1), average_pool); });
  table.add("ops.ExtractPatches", extract_patches);
  table.add("ops.Conv", [](Call& call) {
    const Expr kernel = operand(call, 1, "kernel");
    return layers::convolution(call.x(), kernel, {}, geometry_of(call, kernel));
  });
  table.add("ops.DepthwiseConv", [](Call& call) {
    const Expr kernel = operand(call, 1, "kernel");
    return layers::depthwise_convolution(call.x(), kernel, {}, geometry_of(call, kernel));
  });
  table.add("ops.SeparableConv", [](Call& call) {
    return separable(call, call.x(), operand(call, 1, "depthwise_kernel"), operand(call, 2, "pointwise_kernel"), {});
  });
  table.add("ops.ConvTranspose", [](Call& call) { return transposed(call, call.x(), operand(call, 1, "kernel"), {}); });
}

}  // namespace graphmill::from_keras
