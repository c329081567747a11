#pragma once

#include "ir/program.h"

namespace graphmill {

/// Every attribute of `def`, in its order and of its kinds, with defaults for those not given.
Attributes complete_attributes(const OpDef& def, const Attributes& given);

/// Checks an op against its signature and its type rule, and gives the rule's answer.
Types infer_types(const Op& op);

/// Gives an op's results their types and symbolic elements, and makes them if it has none yet.
void infer(Program& program, Op& op);

/// After a rewrite that keeps results: adds what the operands now show to what was known of an op's results.
void refine(Program& program, Op& op);

/// What is known of a value from two accounts of it. The element type is that of `now`.
Type sharpened(const Type& now, const Type& before);

/// After a change of types (a dimension fixed, an op edited): infers all of them afresh.
void reinfer(Program& program);

/// Replaces the symbols in every type, and in the elements that are known.
void substitute_sizes(const Program& program, const std::function<Dim(const Symbol&)>& replacement);
void substitute_sizes(Value& value, const std::function<Dim(const Symbol&)>& replacement);

/// Calls `visit` with the types of an op's block inputs, and again for as long as the blocks' outputs widen them.
void settle_block_inputs(Op& op, const std::function<void(const Types&)>& visit);

}  // namespace graphmill
