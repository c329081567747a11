#pragma once

#include "ir/op_def.h"

// Branches and loops. Their blocks may read any value that is defined before the op.
namespace graphmill::ops {

/// (pred): runs the first block if it is true, else the second.
extern const OpDef cond;
/// (loop_vars...): both blocks take the variables. The first says whether to go on; the second gives their next values.
extern const OpDef while_loop;
/// (trips?, condition?, loop_vars...), as ONNX's Loop: `trips` limits the iterations. Its block takes the int64 number
/// of the iteration and the variables. It gives whether to go on, their next values, and any further values, which are
/// stacked over the iterations. The results are the variables and then the stacks.
extern const OpDef for_loop;

/// Whether a `for_loop` has a number of iterations and no other way out.
bool is_counted_loop(const Op& loop);
/// The same, under its first name.
inline constexpr auto& runs_every_trip = is_counted_loop;

void add_control_ops(OpTable& table);

}  // namespace graphmill::ops
