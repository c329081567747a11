#include "convert/backend.h"

#include "backends/coreml/app/adapt.h"
#include "backends/coreml/overflow.h"
#include "backends/coreml/program/devices.h"
#include "backends/coreml/program/integers.h"
#include "backends/coreml/program/lists.h"
#include "backends/coreml/program/writer.h"
#include "backends/coreml/steps.h"
#include "rewrite/kv_cache.h"

namespace graphmill {
namespace {

using namespace to_coreml;

Target program_target(const Context& context) {
  const Target target = target_of(context);
  if (is_network(target))
    fail_usage("an ML Program needs --target iOS15 or later; for {}, convert with --to neuralnetwork", target);
  return target;
}

MilConverters converters_for(const Context& context) {
  return {program_target(context), context.flags.text("precision") == "float16"};
}

Legality legality_for(const Context& context) {
  integer_bound(context);
  const auto converters = std::make_shared<const MilConverters>(converters_for(context));
  return {.objection = [converters](const Op& op) { return converters->objection(op); },
          .lower = [converters](Rewriter& op) { return converters->lower(op); }};
}

std::vector<Pass> before_legalise() {
  return joined(
      first_steps(),
      {
          step("narrow_ports", "Makes arrays of floats float16, as --float16-ports asks", narrow_ports),
          step("avoid_device_faults", "Replaces forms that devices are reported to get wrong", avoid_device_faults),
          dead_code_step(),
      });
}

std::vector<Pass> after_legalise() {
  return joined<Pass>(
      {
          step("prefer_device_forms", "Writes linear layers and slices as Apple's own tools do", prefer_device_forms),
          step("start_lists_at_one", "Gives each list a spare element, so that none is empty",
               [](Program& program, const Context&) { return start_lists_at_one(program); }),
          narrow_integers_step(),
          step("multiply_as_floats", "Computes in float32 the large products that are only cast or compared",
               [](Program& program, const Context& context) {
                 return multiply_as_floats(program, ranges_of(program, context));
               }),
          step("check_integers_fit", "Refuses a model for which 32-bit integers may not suffice",
               [](Program& program, const Context& context) {
                 return check_integers_fit(program, DType::Int32, integer_bound(context), context.log);
               }),
          step("guard_indices", "Makes negative indices count from the front",
               [](Program& program, const Context& context) {
                 return guard_indices(program, ranges_of(program, context), target_of(context));
               }),
      },
      last_steps());
}

Attributes oldest_target_for(const Program& function) {
  const bool needs_ios18 =
      function.name != main_function || !function.ports.states.empty() || function.metadata.contains(kv_cache_key);
  return needs_ios18 ? Attributes{{"target", "iOS18"}} : Attributes();
}

Objection objection_to_functions(const Context& context) {
  if (target_of(context) >= Target::IOS18) return {};
  return {"Core ML has named functions from iOS18 on", "convert with --target iOS18", "iOS18"};
}

void write(ModelView model, const Path& output, const Context& context) {
  if (lower_case(output.extension().string()).starts_with(".mlmodel"))
    fail_usage(
        "an ML Program is a folder, which Xcode opens only if it ends in .mlpackage; give -o that ending, "
        "or convert with --to neuralnetwork");
  context.note_written(write_package(model, converters_for(context), output, context.log));
}

}  // namespace

Backend program_backend() {
  return {
      .name = "program",
      .description = "Core ML package (ML Program)",
      .extension = ".mlpackage",
      .flags = joined(target_flags(), joined(device_flags(), joined(app_flags(), detector_flags()))),
      .flag_defaults = {{"precision", "float16"}},
      .model_defaults = oldest_target_for,
      .legality = legality_for,
      .before_legalise = before_legalise(),
      .after_legalise = after_legalise(),
      .legalise_options = step_options(),
      .passes = {"legalise", "cleanup", "add_fp16_cast", "cleanup"},
      .write = write,
      .write_model = write,
      .objection_to_functions = objection_to_functions,
      .edits = joined(output_edits(),
                      {step("make_detector", "Ends the model in suppression, as --detector asks", make_detector)}),
  };
}

}  // namespace graphmill
