#include "ops/pointwise.h"

namespace graphmill::ops {

OpDef pointwise(std::string name, std::vector<OperandSpec> operands, Accepts accepts, OpDef rest) {
  rest.name = std::move(name);
  rest.operands = std::move(operands);
  rest.accepts = accepts;
  rest.is_elementwise = true;
  if (!rest.infer) rest.infer = shaped(broadcast_shape);
  return rest;
}

std::function<Shape(const Op&)> symbolically(std::function<Dim(const Shape&)> formula) {
  return [formula = std::move(formula)](const Op& op) {
    const Ints shape = fixed(broadcast_shape(op));
    std::vector<Shape> tuples(element_count(shape));
    for (const Value* operand : op.operands()) {
      if (is_float(operand->dtype()) || operand->dtype() == DType::UInt64) return Shape();
      const Shape elements = operand->elements();
      const Tensor positions = broadcast(Tensor::of(fixed(operand->shape()), iota(0, std::ssize(elements))), shape);
      for (std::size_t i = 0; i < tuples.size(); ++i) tuples[i].push_back(elements[positions.data<int64_t>()[i]]);
    }
    return map(tuples, formula);
  };
}

}  // namespace graphmill::ops
