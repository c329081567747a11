#include "backends/coreml/app/adapt.h"
#include "convert/output_edits.h"
#include "formats/coreml/port_notes.h"
#include "rewrite/interface.h"
#include "rewrite/ranges.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

/// A model whose input is scaled down most often gives such values too.
void warn_of_dark_image(const Program& program, const Value& output, const Context& context) {
  const bool is_small = Ranges(program).of(output).is_within({-1, 1});
  if (!context.flags.is_given("image-output-scale") && (is_small || context.flags.is_given("image-scale")))
    context.log.warn("pixels run from 0 to 255; if the model gives 0 to 1, you want --image-output-scale 255");
}

void give_image(Program& program, const std::string& name, const std::string& order, const Context& context) {
  const Settings& flags = context.flags;
  if (!coreml::find_note(program.metadata, coreml::Note::ImageOutput, name).empty())
    fail_usage("it already is an image");
  if (program.ports.state_written_by(name) || program.ports.classifier(name)) fail_usage("it has another role");
  warn_of_dark_image(program, *find_output(program, name), context);
  const Texts names = output_names(program);
  make_pixels(program, std::ranges::find(names, name) - names.begin(), parse_fraction(flags.text("image-output-scale")),
              parse_fraction(flags.text("image-output-bias")));
  const Type& type = find_output(program, name)->type();
  const Image image{.colours = !order.empty() ? parse_colours(order) : type.dim(1) == 1 ? "grey" : "RGB"};
  if (type.dim(1) != image.channels())
    fail_usage("{} needs {}, and it is {}", image.colours, counted(image.channels(), "channel"), type);
  program.metadata[coreml::note_key(coreml::Note::ImageOutput, name)] = image.colours;
}

}  // namespace

bool give_images(Program& program, const Context& context) {
  const Texts& words = context.flags.texts("image-output");
  for (const char* flag : {"image-output-scale", "image-output-bias"}) {
    if (words.empty() && context.flags.is_given(flag)) fail_usage("--{} needs --image-output", flag);
  }
  const Texts names = output_names(program);
  for (const std::string& word : words) {
    std::string name;
    std::string order;
    std::tie(name, order) = port_and_value(word, context);
    if (is_elsewhere(name, names, context)) continue;
    if (!contains(names, name)) fail_usage("--image-output: {}", unknown_name("output", name, names));
    at("--image-output " + printable(word), [&] { give_image(program, name, order, context); });
  }
  return !words.empty();
}

}  // namespace graphmill::to_coreml
