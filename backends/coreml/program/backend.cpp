#include "convert/backend.h"

#include "backends/coreml/app/adapt.h"
#include "backends/coreml/debug_ops.h"
#include "backends/coreml/dimensions.h"
#include "backends/coreml/empty_tensors.h"
#include "backends/coreml/interface.h"
#include "backends/coreml/program/devices.h"
#include "backends/coreml/program/integers.h"
#include "backends/coreml/program/lists.h"
#include "backends/coreml/program/quantised.h"
#include "backends/coreml/program/writer.h"
#include "lower/empty_tensors.h"
#include "lower/lists.h"
#include "lower/narrow_integers.h"
#include "rewrite/sweep.h"

namespace graphmill {
namespace {

using namespace to_coreml;

Target target_of(const Context& context) { return coreml::parse_target(context.flags.text("target")); }

MilConverters converters_for(const Context& context) {
  return {target_of(context), context.flags.text("precision") == "float16"};
}

int64_t integer_bound(const Context& context) {
  const int64_t bound = context.flags.integer("integer-bound");
  if (bound < 1 || bound > INT32_MAX) fail_usage("--integer-bound must be from 1 to {}, not {}", INT32_MAX, bound);
  return bound;
}

Legality legality_for(const Context& context) {
  integer_bound(context);
  const auto converters = std::make_shared<const MilConverters>(converters_for(context));
  return {.objection = [converters](const Op& op) { return converters->objection(op); },
          .lower = [converters](Rewriter& op) { return converters->lower(op); }};
}

Ranges ranges_of(const Program& program, const Context& context) { return Ranges(program, integer_bound(context)); }

Pass step(std::string name, std::string description, std::function<bool(Program&, const Context&)> run) {
  return {std::move(name),
          std::move(description),
          {},
          [run = std::move(run)](Program& program, const Settings&, const Context& context) {
            return run(program, context);
          }};
}

Pass dead_code_step() {
  return step("remove_dead_code", "Erases the ops that the steps before it left unread",
              [](Program& program, const Context&) { return remove_dead_code(program); });
}

std::vector<Pass> before_legalise() {
  return {
      step("take_images", "Makes inputs take pixels, as --image asks", take_images),
      step("classify_output", "Makes an output a classifier's, as --labels asks", classify_output),
      step("rename_ports", "Renames inputs and outputs, as --rename asks", rename_ports),
      step("set_metadata", "Sets the author, the licence and other metadata from the flags", set_metadata),
      step("lower_states", "Makes an input and an output of each state that Core ML cannot hold",
           [](Program& program, const Context& context) {
             return lower_states(program, target_of(context), context.log);
           }),
      step("bound_dimensions", "Gives a range to each flexible dimension that has none",
           [](Program& program, const Context& context) { return bound_dimensions(program, context.log); }),
      step("narrow_dimensions", "Takes from each range the sizes at which the model cannot run",
           [](Program& program, const Context& context) { return narrow_dimensions(program, context.log); }),
      {"remove_debug_ops",
       "Removes prints, assertions and summaries",
       {},
       [](Program& program, const Settings& options, const Context& context) {
         return remove_debug_ops(program, options.flag("debug_outputs"), context);
       }},
      step("unpack_known_lists", "Replaces ops on lists by ops on their tensors",
           [](Program& program, const Context&) { return lowering::unpack_known_lists(program); }),
      step("keep_weights_compressed", "Gives quantised tables and products a form whose weights stay small",
           keep_weights_compressed),
      step("avoid_device_faults", "Replaces forms that devices are reported to get wrong", avoid_device_faults),
      dead_code_step(),
  };
}

std::vector<Pass> after_legalise() {
  return {
      step("prefer_device_forms", "Writes linear layers and slices as Apple's own tools do", prefer_device_forms),
      step("start_lists_at_one", "Gives each list a spare element, so that none is empty",
           [](Program& program, const Context&) { return start_lists_at_one(program); }),
      step("wrap_narrow_integers", "Spells out the wrapping of integers narrower than 32 bits",
           [](Program& program, const Context&) {
             return lowering::wrap_narrow_integers(program, Ranges(program, INT32_MAX));
           }),
      step("multiply_as_floats", "Computes in float32 the large products that are only cast or compared",
           [](Program& program, const Context& context) {
             return multiply_as_floats(program, ranges_of(program, context));
           }),
      step("check_integers_fit", "Refuses a model for which 32-bit integers may not suffice",
           [](Program& program, const Context& context) {
             return check_integers_fit(program, integer_bound(context), context.log);
           }),
      step("guard_indices", "Makes negative indices count from the front",
           [](Program& program, const Context& context) {
             return guard_indices(program, ranges_of(program, context), target_of(context));
           }),
      step("pad_empty_extremes", "Gives each maximum or minimum of what may be empty one more element",
           [](Program& program, const Context&) {
             return lowering::pad_empty_extremes(program, /*inputs_may_be_empty=*/true);
           }),
      dead_code_step(),
      step("remove_empty_inputs", "Drops the inputs that are always empty, and warns of tensors that may be",
           [](Program& program, const Context& context) {
             const bool changed = remove_empty_inputs(program, context.log);
             warn_of_empty_tensors(program, context.log);
             return changed;
           }),
  };
}

Attributes oldest_target_for(const Program& function) {
  const bool needs_ios18 = function.name != main_function || !function.ports.states.empty();
  return needs_ios18 ? Attributes{{"target", "iOS18"}} : Attributes();
}

Objection objection_to_functions(const Context& context) {
  if (target_of(context) >= Target::IOS18) return {};
  return {"Core ML has named functions from iOS18 on", "convert with --target iOS18", "iOS18"};
}

void write(ModelView model, const Path& output, const Context& context) {
  if (lower_case(output.extension().string()).starts_with(".mlmodel"))
    fail_usage("an ML Program is a folder, which Xcode opens only if it ends in .mlpackage; give -o that ending");
  context.note_written(write_package(model, converters_for(context), output, context.log));
}

}  // namespace

Backend program_backend() {
  return {
      .name = "program",
      .description = "Core ML package (ML Program)",
      .extension = ".mlpackage",
      .flags = joined({{"target", "iOS17",
                        "The oldest system to run on: iOS15 to iOS18 and iOS26, or macOS12 to macOS15 and macOS26"},
                       {"integer-bound", default_integer_bound,
                        "The largest magnitude of an integer input, from which it is proved that 32 bits suffice"}},
                      joined(device_flags(), app_flags())),
      .flag_defaults = {{"precision", "float16"}},
      .model_defaults = oldest_target_for,
      .legality = legality_for,
      .before_legalise = before_legalise(),
      .after_legalise = after_legalise(),
      .legalise_options = {{"debug_outputs", false, "Make outputs of the values that debug ops watch"}},
      .passes = {"legalise", "cleanup", "add_fp16_cast", "cleanup"},
      .write = write,
      .write_model = write,
      .objection_to_functions = objection_to_functions,
  };
}

}  // namespace graphmill
