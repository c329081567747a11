#pragma once

#include "backends/coreml/types.h"
#include "lower/lowering_table.h"

// The lowerings that both of Core ML's formats pick. They lead to the forms of forms.h.
namespace graphmill::to_coreml {

void add_arithmetic_lowerings(LoweringTable& lowerings);
void add_indexing_lowerings(LoweringTable& lowerings);
void add_window_lowerings(LoweringTable& lowerings);

/// From `rnn`, `gru` and `lstm` to Core ML's own.
void add_recurrent_lowerings(LoweringTable& lowerings, Target target);

/// Deals with empty tensors and high ranks, and leaves the rest to the table.
Exprs lower_with(const LoweringTable& lowerings, Rewriter& op);

}  // namespace graphmill::to_coreml
