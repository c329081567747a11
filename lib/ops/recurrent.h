#pragma once

#include "ir/op_def.h"

// Recurrent layers, with ONNX's layouts, gate orders and attributes.
//
//   x              [steps, batch, inputs]
//   weight_ih      [directions, gates * hidden, inputs]
//   weight_hh      [directions, gates * hidden, hidden]
//   bias?          [directions, 2 * gates * hidden]: for weight_ih, then for weight_hh
//   sequence_lens? [batch]: the steps past a length give zeros, and leave the state alone
//   initial_h?     [directions, batch, hidden]
//
// The results are all the states, [steps, directions, batch, hidden], and the last, [directions, batch, hidden].
// `direction` is forward, reverse or bidirectional. `activations` has ONNX's names ("Tanh", "Relu") for each direction
// in turn, and is empty for the usual ones; `activation_alpha` and `activation_beta` have an entry for each of them
// that takes one. `clip` bounds what goes into a gate's activation, unless it is 0.
namespace graphmill::ops {

/// One gate.
extern const OpDef rnn;
/// The gates are update, reset and candidate. With `linear_before_reset`, which is PyTorch's way.
extern const OpDef gru;
/// The gates are input, output, forget and cell. Its further operands are `initial_c?` and `peephole?`
/// ([directions, 3 * hidden]), and its third result is the last cell state. With `input_forget`.
extern const OpDef lstm;

void add_recurrent_ops(OpTable& table);

}  // namespace graphmill::ops
