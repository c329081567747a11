#pragma once

#include <string>

#include "ir/op_def.h"

// Ops that watch a model. They have effects, so no pass drops or reorders them.
namespace graphmill::ops {

/// (values...) with `message`, which comes first, and `summarize`, the most elements to show of each (-1: all). No
/// result.
extern const OpDef print;
/// "assert": (condition, data...) with `message` and `summarize`. It fails unless every element is true. No result.
extern const OpDef assert_;
/// (x) with `name`. No result. An image summary takes [batch, channels, height, width].
extern const OpDef scalar_summary, image_summary, tensor_summary, histogram_summary;
/// (x) with `function`: the identity. Backwards, the function gives the gradient to go on with, or only sees it.
extern const OpDef insert_gradient_of, hook_backward;

/// The line that a `print` or a failed `assert` shows.
std::string debug_message(const Op& op, const Tensors& shown);

void add_debug_ops(OpTable& table);

}  // namespace graphmill::ops
