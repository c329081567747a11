#include "convert/backend.h"

#include "backends/coreml/app/adapt.h"
#include "backends/coreml/lowerings.h"
#include "backends/coreml/neuralnetwork/writer.h"
#include "backends/coreml/overflow.h"
#include "backends/coreml/steps.h"
#include "ops/control.h"
#include "support/text.h"

namespace graphmill {
namespace {

using namespace to_coreml;

LayerConverters converters_for(const Context& context) {
  const Target target = target_of(context);
  if (!is_network(target))
    fail_usage(
        "a neural network is for --target iOS13 or iOS14, and runs on later systems too; for {}, convert with --to "
        "program",
        target);
  return LayerConverters(target);
}

Legality legality_for(const Context& context) {
  integer_bound(context);
  if (context.flags.is_given("detector")) fail_usage("--detector writes a package; convert with --to program");
  const auto converters = std::make_shared<const LayerConverters>(converters_for(context));
  return {.objection = [converters](const Op& op) { return converters->objection(op); },
          .lower = [converters](Rewriter& op) { return lower_with(converters->lowerings, op); }};
}

bool check_integers(Program& program, const Context& context) {
  const bool changed = check_integers_fit(program, DType::Float32, integer_bound(context), context.log);
  if (const std::string problem = first_overflow(program, ranges_of(program, context), DType::Float16);
      !problem.empty()) {
    context.log.warn(
        "{}, and the GPU and the Neural Engine compute in float16, which is exact only up to 2048; run the model on "
        "the CPU, give smaller limits with --range or --dim, or convert with --to program",
        problem);
  }
  return changed;
}

std::vector<Pass> after_legalise() {
  return joined({narrow_integers_step(),
                 step("check_integers_fit", "Refuses a model whose integers a float may not hold", check_integers)},
                last_steps());
}

void warn_of_nested_loops(const Program& program, const Log& log) {
  const Op* inner = nullptr;
  program.body().walk([&](const Op& op) {
    for (const Op* owner = op.parent()->owner(); owner && op.is(ops::while_loop); owner = owner->parent()->owner()) {
      if (owner->is(ops::while_loop)) inner = &op;
    }
  });
  if (inner)
    log.warn("{} is a loop inside another, which is reported to fail in a neural network; try --to program",
             inner->place());
}

void write(ModelView model, const Path& output, const Context& context) {
  if (lower_case(output.extension().string()) == ".mlpackage")
    fail_usage(
        "a neural network is one file, which ends in .mlmodel; give -o that ending, or convert with --to program");
  warn_of_nested_loops(model[0], context.log);
  try {
    context.note_written(write_network(model[0], converters_for(context), output, context));
  } catch (const OutOfRange& error) {  // weights are read once, so one that is too large shows only now
    throw Retry(
        fmt::format("a weight: {}; convert with --scan-weights, which keeps its layer in float32", error.what()),
        {{"scan-weights", true}}, "a weight does not fit float16, so the conversion starts again with --scan-weights");
  }
}

}  // namespace

Backend neuralnetwork_backend() {
  return {
      .name = "neuralnetwork",
      .description = "Core ML model for iOS 13 and 14 (NeuralNetwork)",
      .extension = ".mlmodel",
      .flags = joined(target_flags(), app_flags()),
      .flag_defaults = {{"target", "iOS14"}, {"block-size", 0}},
      .legality = legality_for,
      .before_legalise = joined(first_steps(), {dead_code_step()}),
      .after_legalise = after_legalise(),
      .legalise_options = step_options(),
      // Layers have no element types. The cast is listed only as the place where compression goes.
      .passes = {"legalise", "cleanup", "add_fp16_cast"},
      .skips = {"add_fp16_cast"},
      .write = write,
      .write_model = write,
      .objection_to_functions =
          [](const Context&) { return Objection("a neural network has one function", "convert with --to program"); },
      .edits = output_edits(),
  };
}

}  // namespace graphmill
