#pragma once

#include "ir/op_def.h"

// The forms of Core ML that no core op expresses. Each is named `coreml.` and then as here.
namespace graphmill::ops::coreml {

/// (indices, lut) with `vector_axis`: a palettised weight, as iOS18 has it. `indices` is uint1, 2, 3, 4, 6 or 8, and
/// `lut` is [groups along each axis of `indices`..., 2^bits, vector size].
extern const OpDef lut_to_dense;
/// (nonzero_data, mask): a pruned weight. The vector `nonzero_data` fills the places where the uint1 `mask` is set.
extern const OpDef sparse_to_dense;
/// (nonzero_data, mask, scale, zero_point?) with the attributes of `dequantize`, and (nonzero_data, mask, lut): a
/// pruned weight whose other values are quantised, or are indices. Blocks and tables lie over the shape of the mask.
extern const OpDef sparse_dequantize, sparse_lut_to_dense;

/// (x, initial_h, weight_ih, weight_hh, bias?) with `direction`, `output_sequence` and `activation`. `x` is [steps,
/// batch, inputs], a state is [batch, directions * hidden], the weights are matrices, and there is one bias. The
/// results are the states in the order in which they were computed, and the last.
extern const OpDef rnn;
/// Also with `recurrent_activation`. The gates are reset, candidate and update, and the reset comes before the product.
extern const OpDef gru;
/// Goes on with (initial_c, peephole?, weight_ih_back?, weight_hh_back?, bias_back?, peephole_back?), and also has
/// `cell_activation`. The gates are input, forget, output and cell. It alone may be bidirectional, and then gives the
/// states in the order of time.
extern const OpDef lstm;

/// (x) with `axis` and `ascending`: the int64 positions that sort each line.
extern const OpDef argsort;

/// (indices): the same, where Core ML leaves the result of a negative index undefined. The interpreter stops at one.
extern const OpDef non_negative;

/// (init_length) with `dtype` and `elem_shape`, where -1 is any size: a list of zeros.
extern const OpDef make_list;
/// (ls, index, value): the list grows as far as it must.
extern const OpDef list_write;
/// (ls, indices): those elements, stacked.
extern const OpDef list_gather;

void add_ops(OpTable& table);

}  // namespace graphmill::ops::coreml
