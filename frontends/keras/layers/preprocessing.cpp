#include "frontends/keras/call.h"
#include "ops/positional.h"
#include "ops/reduction.h"
#include "support/text.h"

namespace graphmill::from_keras {
namespace {

using layers::Channels;

int64_t height_axis(const Call& call) { return call.channels() == Channels::Last ? -3 : -2; }

Ints target_size(const Call& call) {
  const Ints sizes{call["height"].ints(1, 0)[0], call["width"].ints(1, 0)[0]};
  require(sizes[0] > 0 && sizes[1] > 0, "needs a height and a width");
  return sizes;
}

Expr middle(const Call& call, Expr x, const Shape& sizes) {
  for (const int64_t i : {0, 1}) {
    const Dim begin = (x.dim(height_axis(call) + i) - sizes[i]) / 2;
    x = sliced(x, height_axis(call) + i, begin, begin + sizes[i]);
  }
  return x;
}

/// The height at which the width of `x` has the proportions of `sizes`, and the width at which its height has.
Shape in_proportion(const Call& call, const Expr& x, const Ints& sizes) {
  return {x.dim(height_axis(call) + 1) * sizes[0] / sizes[1], x.dim(height_axis(call)) * sizes[1] / sizes[0]};
}

Expr cropped_to_proportion(const Call& call, const Expr& x, const Ints& sizes) {
  const Shape wanted = in_proportion(call, x, sizes);
  const auto size = [&](int64_t i) { return max(min(x.dim(height_axis(call) + i), wanted[i]), 1); };
  return middle(call, x, {size(0), size(1)});
}

Expr padded_to_proportion(const Call& call, const Expr& x, const Ints& sizes) {
  const Shape wanted = in_proportion(call, x, sizes);
  Shape margins = map(Ints{0, 1}, [&](int64_t i) { return max(wanted[i] - x.dim(height_axis(call) + i), 0) / 2; });
  if (call.channels() == Channels::Last) margins.emplace_back(0);
  return padded(x, margins, margins, call["fill_value"].real(0));
}

Expr fitted(const Call& call, const Ints& sizes) {
  return resized_image(cropped_to_proportion(call, call.floats(), sizes), call.builder().ints(sizes), "bilinear",
                       call.channels());
}

/// An image that is too small is enlarged, which must be settled before the model runs.
Expr center_crop(Call& call) {
  const Expr x = call.floats();
  const Ints sizes = target_size(call);
  const Shape plane{x.dim(height_axis(call)), x.dim(height_axis(call) + 1)};
  if (surely_at_most(sizes[0], plane[0]) && surely_at_most(sizes[1], plane[1])) return middle(call, x, to_shape(sizes));
  require(surely_at_most(plane[0] + 1, sizes[0]) || surely_at_most(plane[1] + 1, sizes[1]),
          "it crops an image of at least {} by {} and enlarges a smaller one; give the input sizes of one kind with "
          "--input or --dim",
          sizes[0], sizes[1]);
  return fitted(call, sizes);
}

Expr rescaling(Call& call) {
  if (call.is_keras3()) call.masks = {call.mask()};
  const Expr x = call.floats();
  const auto setting = [&](std::string_view key) { return cast_to(call.tensor(call[key]), x.dtype()); };
  const bool is_shifted =
      call["offset"] && (call["offset"].kind != Argument::Kind::Scalar || call["offset"].real() != 0);
  return affine(x, setting("scale"), is_shifted ? setting("offset") : Expr());
}

Expr grey(Call& call) {
  const Expr x = call.x();
  const int64_t axis = call.channels() == Channels::Last ? -1 : -3;
  if (x.dim(axis) == 1) return x;
  if (!is_float(x.dtype())) return {};
  const Expr shares = call.builder().constant(Tensor::vector(Reals{0.2989, 0.587, 0.114}).cast(x.dtype()));
  return reduced(ops::reduce_sum, x * along(shares, axis, x.rank()), {axis});
}

/// Integers below `depth`, in the form that `output_mode` asks for.
Expr encoded(const Call& call, Expr ids, int64_t depth) {
  const std::string mode = call["output_mode"].text("int");
  if (mode == "int") return ids;
  if (call["sparse"].flag() || call["count_weights"] || mode == "tf_idf") return {};
  if (mode == "one_hot" && ids.rank() > (call.is_keras3() ? 1 : 0) && ids.dim(-1) == 1) ids = squeezed(ids, {-1});
  Builder& builder = call.builder();
  const Expr flags = ops::one_hot(ids, depth, builder.scalar(1, call.dtype()), builder.scalar(0, call.dtype()));
  if (mode == "one_hot") return flags;
  return reduced(mode == "count" ? ops::reduce_sum : ops::reduce_max, flags, {ids.rank() > 1 ? 1 : 0}, false);
}

Expr discretisation(Call& call) {
  if (!call["bin_boundaries"]) return {};
  const Expr boundaries = cast_to(call.tensor(call["bin_boundaries"]), call.dtype());
  const Expr passed = cast_to(unsqueezed(call.floats(), {-1}) >= boundaries, DType::Int32);
  call.skip_other_weights();  // the summary that it adapted to
  const Expr bins =
      cast_to(reduced(ops::reduce_sum, passed, {-1}, false), call.is_keras3() ? DType::Int32 : DType::Int64);
  return encoded(call, bins, boundaries.dim(0).value() + 1);
}

Expr resize_op(Call& call, layers::Alignment alignment, const std::string& method) {
  const Expr sizes = call.tensor(call.argument(1, "size"));
  if (call["align_corners"].flag()) alignment = layers::Alignment::Corners;
  if (call["half_pixel_centers"].flag()) alignment = layers::Alignment::Centres;
  if (call["antialias"].flag() || call["preserve_aspect_ratio"].flag()) return {};
  return resized_image(call.x(), sizes, method, Channels::Last, alignment);
}

}  // namespace

Expr resized_image(const Expr& x, const Expr& sizes, const std::string& method, Channels channels,
                   layers::Alignment alignment) {
  using layers::Filter;
  if (x.type().has_rank() && x.rank() == 3) {
    const Expr batch = resized_image(unsqueezed(x, {0}), sizes, method, channels, alignment);
    return batch ? squeezed(batch, {0}) : batch;
  }
  if (method == "nearest") return layers::resize(x, sizes, Filter::Nearest, alignment, channels);
  if (method != "bilinear" && method != "bicubic") return {};
  return layers::resize(is_float(x.dtype()) ? x : cast_to(x, DType::Float32), sizes,
                        method == "bilinear" ? Filter::Bilinear : Filter::Bicubic, alignment, channels);
}

void add_preprocessing_layers(Importers& table) {
  table.add("Resizing ops.Resize", [](Call& call) {
    const Ints sizes = call["size"] ? call["size"].ints(2, 0) : target_size(call);
    Expr x = call.layer.is("Resizing") ? call.floats() : call.x();
    if (call["crop_to_aspect_ratio"].flag()) x = cropped_to_proportion(call, x, sizes);
    if (call["pad_to_aspect_ratio"].flag()) x = padded_to_proportion(call, x, sizes);
    if (call["antialias"].flag()) return Expr();
    return resized_image(x, call.builder().ints(sizes), call["interpolation"].text("bilinear"), call.channels());
  });
  table.add("tf.image.resize",
            [](Call& call) { return resize_op(call, layers::Alignment::Centres, call["method"].text("bilinear")); });
  table.add(
      "tf.compat.v1.image.resize_bilinear tf.compat.v1.image.resize_bicubic tf.compat.v1.image.resize_nearest_neighbor",
      [](Call& call) {
        return resize_op(call, layers::Alignment::Origin, std::string(split_text(call.layer.type, '_')[1]));
      });
  table.add("ops.RGBToGrayscale", grey);
  table.add("CenterCrop", center_crop);
  table.add("Rescaling", rescaling);
  table.add("Discretization", discretisation);
  table.add("CategoryEncoding", [](Call& call) {
    return encoded(call, cast_to(call.x(), DType::Int32), call["num_tokens"].ints(1, 0)[0]);
  });
  // Augmentations, which do nothing outside training.
  table.add("RandomCrop", [](Call& call) {
    if (!call.is_keras3()) return fitted(call, target_size(call));
    return call.import.version.is_at_least(3, 8) ? call.x() : Expr();
  });
  table.add(
      "RandomBrightness RandomContrast RandomFlip RandomHeight RandomRotation RandomTranslation RandomWidth RandomZoom "
      "AugMix CutMix MixUp RandAugment RandomColorDegeneration RandomColorJitter RandomElasticTransform RandomErasing "
      "RandomGaussianBlur RandomGrayscale RandomHue RandomInvert RandomPerspective RandomPosterization "
      "RandomSaturation RandomSharpness RandomShear",
      [](Call& call) { return call.floats(); });
}

}  // namespace graphmill::from_keras
