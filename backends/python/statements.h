#pragma once

#include "backends/python/rule_context.h"

namespace graphmill::python {

using StatementRule = void (*)(RuleContext& op);

/// How to write an op that is more than an expression, and the same in every framework: control flow, debug ops and
/// opaque ops. Null for any other.
StatementRule statement_rule(const Op& op);

}  // namespace graphmill::python
