#include "ops/formulas/gates.h"

#include "ops/algebra.h"
#include "ops/recurrent.h"

namespace graphmill::formulas {

Ints gate_permutation(const OpDef& layer, std::string_view operand, const GateOrder& from, const GateOrder& to) {
  const auto letters = [&](const GateOrder& order) {
    std::string gates(&layer == &ops::lstm ? order.lstm : &layer == &ops::gru ? order.gru : "h");
    if (operand == "peephole") std::erase(gates, 'c');
    return gates;
  };
  return map(letters(to), [source = letters(from)](char gate) { return static_cast<int64_t>(source.find(gate)); });
}

Expr reordered_gates(const Expr& weights, const Ints& permutation) {
  return concatenated(picked<Expr>(chunks(weights, 0, std::ssize(permutation)), permutation), 0);
}

}  // namespace graphmill::formulas
