#include <cmath>

#include "backends/coreml/app/adapt.h"
#include "ops/algebra.h"
#include "rewrite/channel_axis.h"
#include "rewrite/interface.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

/// The flags that describe images. Each value is for the input that it names, or else for all.
class ImageFlags {
 public:
  ImageFlags(const Settings& flags, const Texts& images) {
    for (const char* flag : {"image-scale", "image-mean", "image-std", "image-layout"}) {
      for (const std::string& word : flags.texts(flag)) {
        const std::size_t equals = word.rfind('=');
        const std::string input = equals == std::string::npos ? "" : word.substr(0, equals);
        if (images.empty()) fail_usage("--{} needs --image", flag);
        if (!input.empty() && !contains(images, input))
          fail_usage("--{}: {}", flag, unknown_name("image", input, images));
        if (!values_.emplace(std::pair(flag, input), word.substr(equals + 1)).second)
          fail_usage("--{} is given twice for the same input", flag);
      }
    }
  }

  std::optional<std::string> text(const std::string& flag, const std::string& input) const {
    for (const std::string& name : {input, std::string()}) {
      if (const auto found = values_.find({flag, name}); found != values_.end()) return found->second;
    }
    return std::nullopt;
  }

  Reals numbers(const std::string& flag, const std::string& input, double fallback, int64_t most) const {
    const std::optional<std::string> list = text(flag, input);
    if (!list) return {fallback};
    return at("--" + flag, [&] {
      Reals numbers = map(split_text(*list, ','), parse_fraction);
      if (numbers.size() != 1 && std::ssize(numbers) != most)
        fail_usage("expected one number{}, not {}", most > 1 ? " or one for each channel" : "", numbers.size());
      if (fallback != 0 && contains(numbers, 0)) fail_usage("it cannot be 0");
      return numbers;
    });
  }

 private:
  std::map<std::pair<std::string, std::string>, std::string> values_;
};

Image describe(const Value& input, const std::string& colours, const ImageFlags& flags, const Log& log) {
  const Type& type = input.type();
  if (!type.is_tensor() || !type.has_rank() || type.rank() < 3 || type.rank() > 4)
    fail_usage("an image has a channel axis, a height and a width, and perhaps a batch; this is {}", type);
  const std::string layout =
      lower_case(flags.text("image-layout", input.name).value_or(has_channels_last(input) ? "nhwc" : "nchw"));
  if (layout != "nchw" && layout != "nhwc") fail_usage("{}", unknown_name("layout", layout, Texts{"NCHW", "NHWC"}));

  Image image{.channels_last = layout == "nhwc"};
  image.colours = !colours.empty()                               ? parse_colours(colours)
                  : type.dim(image.channels_last ? -1 : -3) == 1 ? "grey"
                                                                 : "RGB";
  image.scale = flags.numbers("image-scale", input.name, 1, 1)[0];
  image.mean = flags.numbers("image-mean", input.name, 0, image.channels());
  image.deviation = flags.numbers("image-std", input.name, 1, image.channels());
  if (!flags.text("image-scale", input.name) && std::ranges::max(image.deviation) < 1) {
    log.warn("pixels run from 0 to 255, and --image-std looks meant for 0 to 1; you may want --image-scale 1/255");
  }
  return image;
}

/// A factor or a term for each channel; nothing if all are `neutral`.
Expr per_channel(Builder& builder, const Image& image, double (Image::*number)(std::size_t) const, double neutral) {
  const Reals numbers = map(iota(0, image.channels()), [&](int64_t channel) { return (image.*number)(channel); });
  if (numbers == Reals(numbers.size(), neutral)) return {};
  return builder.constant(Tensor::of({1, image.channels(), 1, 1}, numbers).cast(DType::Float32));
}

void take_pixels(Program& program, Value& input, const Image& image) {
  if (input.rank() == 4 && !settle_size(program, input, 0, 1))
    fail_usage("Core ML takes one image at a time, not the batch of {}", input.type());
  if (!settle_size(program, input, image.channels_last ? -1 : -3, image.channels())) {
    fail_usage("{} needs {}, which {} does not have {}; see --image-layout", image.colours,
               counted(image.channels(), "channel"), input.type(), image.channels_last ? "last" : "first");
  }
  const Type old = input.type();
  const Shape plane = image.channels_last ? sublist(old.shape(), -3, -1) : sublist(old.shape(), -2);
  Value& stand_in = program.body().add_input(old);
  input.replace_uses_with(stand_in);
  input.set_type({DType::Float32, joined({1, image.channels()}, plane)});

  Builder builder = program.body().first() ? Builder(program, *program.body().first()) : Builder(program);
  builder.set_origin({input.name, "image"});
  Expr x = affine(builder.use(&input), per_channel(builder, image, &Image::gain, 1),
                  per_channel(builder, image, &Image::bias, 0));
  if (!is_float(old.dtype()) && x.get() != &input) fail_usage("it is {}, so its pixels cannot be scaled", old);
  if (image.channels_last) x = transposed(x, {0, 2, 3, 1});
  stand_in.replace_uses_with(*cast_to(old.rank() == 3 ? squeezed(x, {0}) : x, old.dtype()));
  program.body().remove_inputs([&](const Value& value) { return &value == &stand_in; });
  program.ports.images[input.name] = image;
  program.input_ranges.erase(input.name);  // it was of the values after scaling
}

}  // namespace

double parse_fraction(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::optional<double> top = parse_real(trim(text.substr(0, slash)));
  const std::optional<double> bottom = slash == std::string_view::npos ? 1 : parse_real(trim(text.substr(slash + 1)));
  if (!top || !bottom || !std::isfinite(*top / *bottom)) fail_usage("{} is not a number", quote(text));
  return *top / *bottom;
}

std::string parse_colours(const std::string& word) {
  const std::string name = lower_case(word);
  if (contains(Texts{"grey", "gray", "greyscale", "grayscale"}, name)) return "grey";
  if (name != "rgb" && name != "bgr") fail_usage("{}", unknown_name("colour order", word, Texts{"RGB", "BGR", "grey"}));
  return name == "rgb" ? "RGB" : "BGR";
}

bool take_images(Program& program, const Context& context) {
  const Values inputs = program.inputs();
  const Texts names = input_names(program);
  const Texts& words = context.flags.texts("image");
  const Texts images = map(words, [&](const std::string& word) {
    std::string name = port_and_value(word, context).first;
    if (!contains(names, name) && !is_elsewhere(name, names, context))
      fail_usage("--image: {}", unknown_name("input", name, names));
    return name;
  });
  const ImageFlags flags(context.flags, images);
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (!contains(names, images[i])) continue;
    at("--image " + printable(words[i]), [&] {
      if (program.ports.image(images[i])) fail_usage("it already takes pixels");
      if (program.ports.state_read_by(images[i])) fail_usage("it is a state");
      Value& input = **std::ranges::find(inputs, images[i], &Value::name);
      const std::string colours = port_and_value(words[i], context).second;
      take_pixels(program, input, describe(input, colours, flags, context.log));
    });
  }
  return !images.empty();
}

}  // namespace graphmill::to_coreml
