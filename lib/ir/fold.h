#pragma once

#include "ir/program.h"

namespace graphmill {

bool has_constant_operands(const Op& op);

/// Whether it casts a large constant to a wider type: a weight that is stored small on purpose.
bool widens_weight(const Op& op);

/// Runs the kernel of an op whose operands are all constant.
Tensors run_kernel(const Op& op);

/// Runs an op's kernel on tensors: `compute(ops::add, {a, b})[0]`.
Tensors compute(const OpDef& def, const Operands& operands, const Attributes& attributes = {});

/// The results of an op, if they cost next to nothing: they are deferred, symbolic or small. Otherwise none.
std::vector<Constant> fold_cheaply(Program& program, Op& op);

}  // namespace graphmill
