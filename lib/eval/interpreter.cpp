#include "eval/interpreter.h"

#include "eval/frame.h"

namespace graphmill {

Tensors run(const Program& program, const Tensors& inputs, const RunOptions& options) {
  const Preparation preparation(program, 0);
  return Frame(program, preparation, inputs, options).finish();
}

Data evaluate(const Op& op, const Data& operands, const RunOptions& options) {
  const Preparation preparation(op);
  return Frame(preparation, options).evaluate(op, operands);
}

}  // namespace graphmill
