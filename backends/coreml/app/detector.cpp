#include "backends/coreml/app/adapt.h"
#include "convert/output_edits.h"
#include "formats/text/labels.h"
#include "ir/builder.h"
#include "ops/suppression.h"
#include "rewrite/interface.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

/// Behind an ML Program, suppression is reported to give wrong boxes unless the classes are a multiple of this.
constexpr std::size_t class_multiple = 80;
/// Low enough to keep all that a model has chosen, and above the rows that only fill up its result.
constexpr double least_confidence = 1e-6;

/// The width and the height of the image.
Reals image_extent(Program& program, const Context& context) {
  const Values inputs = program.inputs();
  if (inputs.size() != 1)
    fail_usage("Vision gives a detector one image, and the model has {}", counted(inputs.size(), "input"));
  if (context.flags.texts("image").empty() && program.ports.images.empty()) {
    fail_usage("a detector takes an image; add --image {} and how it is scaled, which for YOLO is --image-scale 1/255",
               printable(inputs[0]->name));
  }
  if (inputs[0]->type().has_rank() && inputs[0]->rank() == 4) settle_size(program, *inputs[0], 0, 1);
  Program trial = clone(program);
  take_images(trial, context.with_log({}));
  const Type& image = trial.inputs()[0]->type();
  if (!image.is_fixed()) fail_usage("a detector needs one size of image, and this is {}; give it with --input", image);
  return {static_cast<double>(image.dim(3).value()), static_cast<double>(image.dim(2).value())};
}

double threshold(const Settings& flags, const std::string& name, bool is_chosen, double keeps_all) {
  if (!(flags.real(name) >= 0 && flags.real(name) <= 1)) fail_usage("--{} runs from 0 to 1", name);
  return is_chosen && !flags.is_given(name) ? keeps_all : flags.real(name);
}

void add_suppression(Program& program, const Context& context) {
  const Settings& flags = context.flags;
  if (!flags.is_given("labels")) fail_usage("Vision needs the names of the classes; add --labels FILE");
  if (ops::coreml::final_suppression(program.body())) fail_usage("the model already is a detector");
  Texts labels = read_labels(flags.text("labels"));
  const int64_t classes = std::ssize(labels);
  while (labels.size() % class_multiple != 0) labels.push_back(fmt::format("(unused {})", labels.size()));
  const Reals extent = image_extent(program, context);
  const bool is_chosen = decode_detections(
      program,
      {flags.text("detector"), classes, std::ssize(labels), flags.text("box-unit") == "pixel" ? extent : Reals{1, 1}},
      context.log);

  Builder builder(program);
  builder.set_origin({"suppression", "output"});
  const Exprs kept = builder.build_all(
      ops::coreml::suppression, program.body().outputs(),
      {{"iou_threshold", threshold(flags, "iou-threshold", is_chosen, 1)},
       {"confidence_threshold", threshold(flags, "confidence-threshold", is_chosen, least_confidence)},
       {"classes", labels}});
  program.set_outputs({{"confidence", kept[0].get()}, {"coordinates", kept[1].get()}});
  if (std::ssize(labels) > classes) {
    context.log.info("the scores have {} columns for {}, since devices are reported to need a multiple of {}",
                     labels.size(), counted(classes, "label"), class_multiple);
  }
}

}  // namespace

std::vector<Setting> detector_flags() {
  return {
      {"detector",
       "",
       "With --labels, write a pipeline for Vision from outputs in this layout",
       detector_layouts(),
       {{"centers", "centres"},
        {"xywh", "centres"},
        {"xyxy", "corners"},
        {"yxyx", "corners_yx"},
        {"yolo11", "yolov8"}}},
      {"box-unit",
       "pixel",
       "What the detector's boxes are measured in: pixels, or the image's own size",
       {"pixel", "image"}},
      {"iou-threshold", 0.45, "The overlap above which a box suppresses another, unless the app sets it"},
      {"confidence-threshold", 0.25, "The least score of a box, unless the app sets it"},
  };
}

bool make_detector(Program& program, const Context& context) {
  const Settings& flags = context.flags;
  for (const Setting& flag : detector_flags()) {
    if (!flags.is_given("detector") && flags.is_given(flag.name)) fail_usage("--{} needs --detector", flag.name);
  }
  if (flags.is_given("detector")) at("--detector", [&] { add_suppression(program, context); });
  return flags.is_given("detector");
}

}  // namespace graphmill::to_coreml
