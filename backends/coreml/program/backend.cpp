#include "convert/backend.h"

#include "backends/coreml/app/adapt.h"
#include "backends/coreml/debug_ops.h"
#include "backends/coreml/dimensions.h"
#include "backends/coreml/program/integers.h"
#include "backends/coreml/program/lists.h"
#include "backends/coreml/program/writer.h"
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

bool make_legal(Program& program, const Legality& legality, const Settings& options, const Context& context) {
  const int64_t bound = integer_bound(context);
  bool changed = adapt_to_apps(program, context);
  changed |= bound_dimensions(program, context.log);
  changed |= remove_debug_ops(program, options.flag("debug_outputs"), context);
  changed |= lowering::unpack_known_lists(program);
  changed |= remove_dead_code(program);
  changed |= legalise(program, legality);
  changed |= start_lists_at_one(program);
  changed |= lowering::wrap_narrow_integers(program, Ranges(program, bound));
  check_integers_fit(program, bound, context.log);
  changed |= guard_indices(program, Ranges(program, bound), target_of(context));
  changed |= remove_dead_code(program);
  return changed;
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
                      app_flags()),
      .flag_defaults = {{"precision", "float16"}},
      .legality = legality_for,
      .legalise = make_legal,
      .legalise_options = {{"debug_outputs", false, "Make outputs of the values that debug ops watch"}},
      .passes = {"legalise", "cleanup", "add_fp16_cast", "cleanup"},
      .write = [](const Program& program, const Path& output,
                  const Context& context) { write_package(program, converters_for(context), output, context); },
  };
}

}  // namespace graphmill
