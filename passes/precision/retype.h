#pragma once

#include <string>

#include "pipeline/pass.h"
#include "support/hash_map.h"

namespace graphmill::precision {

/// Why each of some ops keeps its type.
using Reasons = HashMap<const Op*, std::string>;

/// Makes the ops that compute in `from` compute in `to`, but for those in `kept`, to which it adds those that the
/// backend objects to. The inputs and outputs of every block keep their types, and so do lists. A value is cast at most
/// once. Returns whether anything changed.
bool retype(Program& program, DType from, DType to, Reasons& kept, const Context& context);

/// Whether `retype` has a choice to make for this op.
bool computes_in(const Op& op, DType dtype);

}  // namespace graphmill::precision
