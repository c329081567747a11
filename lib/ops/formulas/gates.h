#pragma once

#include <string_view>

#include "ir/expr.h"

// A recurrent layer stacks its gates' weights, and each framework does so in an order of its own.
namespace graphmill::formulas {

/// A letter for each gate.
struct GateOrder {
  std::string_view lstm;  // input, forget, cell, output
  std::string_view gru;   // update (z), reset, candidate (n)
};
inline constexpr GateOrder core_gates{"iofc", "zrn"};  // ops/recurrent.h, and ONNX
inline constexpr GateOrder coreml_gates{"ifoc", "rnz"};
inline constexpr GateOrder pytorch_gates{"ifco", "rzn"};  // Paddle too

/// For each gate in the order `to`, its position in the order `from`. `layer` is `rnn`, `gru` or `lstm`, and `operand`
/// names one of its weights.
Ints gate_permutation(const OpDef& layer, std::string_view operand, const GateOrder& from, const GateOrder& to);

/// Applies such a permutation to `weights`, [gates * hidden, ...].
Expr reordered_gates(const Expr& weights, const Ints& permutation);

}  // namespace graphmill::formulas
