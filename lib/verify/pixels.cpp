#include "verify/pixels.h"

#include "eval/interpreter.h"
#include "eval/sizes.h"
#include "ops/algebra.h"
#include "ops/reduction.h"
#include "ops/resize.h"
#include "tensor/strided.h"

namespace graphmill {
namespace {

int64_t size_for(const Dim& dim, int64_t own) {
  return dim.symbol() ? dim.symbol()->usual.value_or(nearest_allowed(*dim.symbol(), own)) : dim.value();
}

/// The largest part around the middle that has the shape of `height` by `width`, as [1, 3, rows, columns].
Tensor centre_of(const Tensor& picture, int64_t height, int64_t width) {
  const int64_t all_rows = picture.shape()[0];
  const int64_t all_columns = picture.shape()[1];
  const int64_t rows = std::clamp<int64_t>(all_columns * height / width, 1, all_rows);
  const int64_t columns = std::clamp<int64_t>(all_rows * width / height, 1, all_columns);
  const int64_t corner = (all_rows - rows) / 2 * all_columns + (all_columns - columns) / 2;
  return strided_copy(picture, {1, 3, rows, columns}, {0, 1, 3 * all_columns, 3}, 3 * corner);
}

Expr per_channel(Builder& builder, const Reals& numbers) {
  return builder.constant(Tensor::of({std::ssize(numbers), 1, 1}, numbers).cast(DType::Float32));
}

}  // namespace

Tensor pixels_of(const Tensor& normalised, const Image& image) {
  require(normalised.rank() == 3 || normalised.rank() == 4, "an image cannot have the shape {}", normalised.shape());
  Tensor pixels = normalised.reshaped(joined({1}, sublist(normalised.shape(), -3))).cast(DType::Float64).copy();
  if (image.channels_last) pixels = transposed(pixels, {0, 3, 1, 2});
  const int64_t plane = pixels.shape()[2] * pixels.shape()[3];
  for (int64_t channel = 0; channel < pixels.shape()[1]; ++channel) {
    const double bias = image.bias(channel);
    const double gain = image.gain(channel);
    for (double& pixel : pixels.data<double>().subspan(channel * plane, plane)) pixel = (pixel - bias) / gain;
  }
  return pixels;
}

void check_pixels(const Tensor& pixels) {
  // Scaling a picture as floats gives fractions too, but leaves it its contrast.
  constexpr double fewest_levels = 16;
  const Statistics found = Constant(pixels).statistics();
  const auto is_whole = [](double pixel) { return std::abs(pixel - std::round(pixel)) < 0.1; };
  const bool has_levels =
      found.max - found.min >= fewest_levels || std::ranges::all_of(pixels.values<double>(), is_whole);
  if (found.min > -0.5 && found.max < 255.5 && !found.has_nan && has_levels) return;
  fail_usage(
      "under the image flags, this data stands for pixels from {:.4g} to {:.4g}, but pixels are whole numbers from 0 "
      "to 255; give --image-scale, --image-mean and --image-std the numbers that the data was normalised with",
      found.min, found.max);
}

Tensor normalised_picture(const Tensor& picture, const Image& image, const Shape& sizes, const Type& type) {
  const int64_t height = size_for(sizes[2], picture.shape()[0]);
  const int64_t width = size_for(sizes[3], picture.shape()[1]);
  const Tensor centre = centre_of(picture, height, width);

  Program steps;
  Builder builder(steps);
  Expr x =
      cast_to(builder.use(&steps.add_input("picture", {centre.dtype(), to_shape(centre.shape())})), DType::Float32);
  x = ops::resize({x, {}, Ints{height, width}},
                  {{"axes", Ints{2, 3}}, {"mode", "linear"}, {"antialias", true}, {"exclude_outside", true}});
  if (image.colours == "BGR") x = reversed(x, 1);
  if (image.colours == "grey") x = reduced(ops::reduce_sum, x * per_channel(builder, {0.299, 0.587, 0.114}), {1});
  const Ints channels = iota(0, image.channels());
  x = affine(ops::round(x), per_channel(builder, map(channels, std::bind_front(&Image::gain, &image))),
             per_channel(builder, map(channels, std::bind_front(&Image::bias, &image))));
  if (image.channels_last) x = transposed(x, {0, 2, 3, 1});
  steps.set_outputs({{"normalised", cast_to(type.rank() == 3 ? squeezed(x, {0}) : x, type.dtype()).get()}});
  return run(steps, {centre})[0];
}

}  // namespace graphmill
