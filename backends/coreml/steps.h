#pragma once

#include "backends/coreml/types.h"
#include "pipeline/pass.h"
#include "rewrite/ranges.h"

// The steps around `legalise` that both of Core ML's formats take, and the flags that they act on.
namespace graphmill::to_coreml {

/// `--target` and `--integer-bound`.
std::vector<Setting> target_flags();
Target target_of(const Context& context);
int64_t integer_bound(const Context& context);
Ranges ranges_of(const Program& program, const Context& context);

/// A pass without options.
Pass step(std::string name, std::string description, std::function<bool(Program&, const Context&)> run);

std::vector<Pass> output_edits();
std::vector<Pass> first_steps();
Pass dead_code_step();
Pass narrow_integers_step();
std::vector<Pass> last_steps();
std::vector<Setting> step_options();

}  // namespace graphmill::to_coreml
