#pragma once

#include "ir/rewriter.h"

namespace graphmill::python {

/// Replaces an op by the form of it that every framework has, where its decomposition would be longer or it has none.
Exprs in_plainer_ops(Rewriter& op);

}  // namespace graphmill::python
