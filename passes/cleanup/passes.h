#pragma once

#include "pipeline/pass.h"

// Passes that make a program smaller without bringing in new kinds of op. Each is in the file of its name.
namespace graphmill::passes {

Pass cast_optimization();
Pass const_deduplication();
Pass const_elimination();
Pass dead_code_elimination();
Pass loop_invariant_elimination();
Pass merge_consecutive_concats();
Pass merge_consecutive_paddings();
Pass merge_consecutive_reshapes();
Pass merge_consecutive_slices();
Pass merge_consecutive_transposes();
Pass merge_parallel_slices();
Pass merge_split_squeeze();
Pass noop_elimination();
Pass raise_least_sizes();
Pass reduce_transposes();
Pass remove_constant_branches();
Pass remove_redundant_broadcasts();
Pass remove_redundant_ops();
Pass remove_symbolic_reshape();
Pass simplify_shape_arithmetic();

}  // namespace graphmill::passes
