#include "import/layouts.h"

#include "ops/algebra.h"

namespace graphmill {

Expr with_channels_last(const Expr& x, const std::function<Expr(const Expr&)>& layer) {
  return moved_axis(layer(moved_axis(x, -1, 1)), 1, -1);
}

Exprs with_batch_first(const OpDef& layer, Exprs operands, const Attributes& attributes) {
  for (const std::string_view name : {"x", "initial_h", "initial_c"}) {
    const std::size_t position = layer.has_operand(name) ? layer.position_of(name) : operands.size();
    if (position < operands.size() && operands[position]) operands[position] = moved_axis(operands[position], 0, 1);
  }
  return map(layer.all(operands, attributes), [](const Expr& result) { return moved_axis(result, -2, 0); });
}

}  // namespace graphmill
