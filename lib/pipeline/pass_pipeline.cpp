#include "pipeline/pass_pipeline.h"

#include "support/stopwatch.h"

namespace graphmill {

namespace {

/// A rule's name need not be its own.
bool do_the_same(const PassPipeline::Step& a, const PassPipeline::Step& b) {
  return !a.pass.is_edit && a.pass.name == b.pass.name && a.options.given() == b.options.given();
}

}  // namespace

void PassPipeline::run(Program& program, const Context& context, const Observer& observe) const {
  std::size_t ops = program.body().op_count();
  Context now = context;
  std::vector<const Step*> idle;  // they have seen the program as it is
  for (const Step& step : steps) {
    const auto& [pass, options, group] = step;
    const Stopwatch stopwatch;
    const bool is_idle = std::ranges::any_of(idle, [&](const Step* earlier) { return do_the_same(*earlier, step); });
    const bool changed = !is_idle && pass.run(program, options, now);
    idle.push_back(&step);
    now.is_after_legalise |= pass.name == "legalise";
    const std::size_t ops_before = ops;
    if (changed) {
      idle.clear();
      program.collect_garbage();
      ops = program.body().op_count();
    }
    if (observe)
      observe({name, pass.name, changed, stopwatch.seconds(), ops_before, ops, group, program.name}, program);
  }
}

}  // namespace graphmill
