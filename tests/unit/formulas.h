#pragma once

#include "eval/interpreter.h"
#include "ir/builder.h"
#include "unit/testing.h"

namespace graphmill {

/// Builds `formula` on inputs whose values it cannot see, and runs it on `inputs`.
inline Tensors computed(const Tensors& inputs, const Builder::Body& formula) {
  Program program;
  Builder builder(program);
  const Exprs arguments = map(inputs, [&](const Tensor& input) {
    const Type type(input.dtype(), Shape(input.shape().begin(), input.shape().end()));
    return builder.use(&program.add_input(std::to_string(program.inputs().size()), type));
  });
  std::vector<Program::Output> outputs;
  for (const Expr& result : formula(arguments)) outputs.push_back({fmt::format("y{}", outputs.size()), result.get()});
  program.set_outputs(outputs);
  return run(program, inputs);
}

}  // namespace graphmill
