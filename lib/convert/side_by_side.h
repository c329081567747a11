#pragma once

#include "ir/model.h"
#include "pipeline/pass_pipeline.h"

namespace graphmill {

/// Work on one function, which logs to its context and tells the observer of its passes.
using FunctionWork = std::function<void(Program&, const Context&, const PassPipeline::Observer&)>;

/// Works on all functions side by side. The log, the records and the first error come out as if they had taken turns,
/// but `observe` is shown each function after the first only as it is at the end.
void work_side_by_side(Model& model, const Context& context, const PassPipeline::Observer& observe,
                       const FunctionWork& work);

}  // namespace graphmill
