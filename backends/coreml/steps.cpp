#include "backends/coreml/steps.h"

#include "backends/coreml/app/adapt.h"
#include "backends/coreml/debug_ops.h"
#include "backends/coreml/dimensions.h"
#include "backends/coreml/empty_tensors.h"
#include "backends/coreml/interface.h"
#include "backends/coreml/weights.h"
#include "lower/empty_tensors.h"
#include "lower/lists.h"
#include "lower/narrow_integers.h"
#include "rewrite/sweep.h"

namespace graphmill::to_coreml {

std::vector<Setting> target_flags() {
  return {{"target", "iOS17",
           "The oldest system to run on. For program: iOS15 to iOS18 and iOS26, or macOS12 to macOS15 and macOS26. For "
           "neuralnetwork: iOS13 or, by default, iOS14"},
          {"integer-bound", default_integer_bound,
           "The largest magnitude of an integer input, from which it is proved that Core ML's integers suffice"}};
}

Target target_of(const Context& context) { return coreml::parse_target(context.flags.text("target")); }

int64_t integer_bound(const Context& context) {
  const int64_t bound = context.flags.integer("integer-bound");
  if (bound < 1 || bound > INT32_MAX) fail_usage("--integer-bound must be from 1 to {}, not {}", INT32_MAX, bound);
  return bound;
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

std::vector<Pass> output_edits() {
  return {step("soften_scores", "Adds a softmax, as --softmax asks", soften_scores),
          step("give_images", "Makes outputs pixels, as --image-output asks", give_images)};
}

std::vector<Pass> first_steps() {
  return {
      step("take_images", "Makes inputs take pixels, as --image asks", take_images),
      step("classify_output", "Makes an output a classifier's, as --labels asks", classify_output),
      step("describe_ports", "Describes inputs and outputs, as --describe asks", describe_ports),
      step("rename_ports", "Renames inputs and outputs, as --rename asks", rename_ports),
      step("set_metadata", "Sets the author, the licence and other metadata from the flags", set_metadata),
      step("lower_states", "Makes states float16, and an input and an output of each that Core ML cannot hold",
           [](Program& program, const Context& context) {
             const bool are_requested = context.flags.is_given("state") || context.flags.is_given("kv-cache");
             return lower_states(program, target_of(context), are_requested, context.log);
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
  };
}

Pass narrow_integers_step() {
  return step("wrap_narrow_integers", "Spells out the wrapping of integers narrower than 32 bits",
              [](Program& program, const Context&) {
                return lowering::wrap_narrow_integers(program, Ranges(program, INT32_MAX));
              });
}

std::vector<Pass> last_steps() {
  return {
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

std::vector<Setting> step_options() {
  return {{"debug_outputs", false, "Make outputs of the values that debug ops watch"}};
}

}  // namespace graphmill::to_coreml
