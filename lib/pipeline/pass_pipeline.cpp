#include "pipeline/pass_pipeline.h"

#include <set>

#include "support/stopwatch.h"

namespace graphmill {

void PassPipeline::run(Program& program, const Context& context, const Observer& observe) const {
  std::size_t ops = program.body().op_count();
  Context now = context;
  std::set<std::string_view> idle;  // they have seen the program as it is; a rule's name need not be its own
  for (const auto& [pass, options] : steps) {
    const Stopwatch stopwatch;
    const bool changed = (pass.is_edit || idle.insert(pass.name).second) && pass.run(program, options, now);
    now.is_after_legalise |= pass.name == "legalise";
    const std::size_t ops_before = ops;
    if (changed) {
      idle.clear();
      program.collect_garbage();
      ops = program.body().op_count();
    }
    if (observe) observe({name, pass.name, changed, stopwatch.seconds(), ops_before, ops}, program);
  }
}

}  // namespace graphmill
