#include "ops/control.h"

#include "backends/coreml/neuralnetwork/converters.h"
#include "ops/algebra.h"
#include "ops/indexing.h"
#include "ops/shaping.h"

namespace graphmill::to_coreml {
namespace {

Blobs convert_control(Layers& layers) {
  constexpr int deepest = 30;  // protobuf reads 100 levels of messages, and each block takes three
  int depth = 0;
  for (const Op* owner = &*layers; owner; owner = owner->parent()->owner()) ++depth;
  object_unless(depth <= deepest, "Core ML cannot load branches and loops that are nested more than {} deep", deepest);
  for (const Value* operand : layers->operands()) check_type(operand->type());
  return {};
}

/// There are no lists, so each stack becomes a variable. Where the iterations are counted it has its full size from
/// the start. Otherwise it grows from one spare row, since no blob is empty.
Exprs carry_stacks(Rewriter& op) {
  const int64_t first_stack = std::ssize(op->variadic_operands());
  if (first_stack == std::ssize(op->results())) return {};
  const bool is_counted = ops::is_counted_loop(*op);
  const Expr rows = is_counted ? ops::maximum(reshaped(cast_to(op["trips"], DType::Int64), {1}), 1) : op.ints({1});
  Exprs operands = op.operands();
  for (const Value* stack : sublist(op->results(), first_stack)) {
    const Shape row = sublist(stack->shape(), 1);
    object_unless(std::ranges::all_of(row, &Dim::is_global), "a loop can stack only values whose shape is known");
    const Expr sizes = row.empty() ? rows : concatenated({rows, shape_value(op, row)}, 0);
    operands.push_back(ops::fill(sizes, Tensor::scalar(0, stack->dtype())));
  }
  const auto body = [&](const Exprs& inputs) {
    Exprs next = op.inline_block(op->block(0), sublist(inputs, 0, 1 + first_stack), Builder::Names::Keep);
    for (std::size_t i = 1 + first_stack; i < next.size(); ++i) {
      const Expr row = unsqueezed(next[i], {0});
      next[i] =
          is_counted ? ops::scatter_nd(inputs[i], reshaped(inputs[0], {1, 1}), row) : concatenated({inputs[i], row}, 0);
    }
    return next;
  };
  Exprs results = op.build_all(ops::for_loop, operands, {}, {body});
  for (std::size_t i = first_stack; i < results.size(); ++i) {
    if (!is_counted) {
      results[i] = sliced(results[i], 0, 1, to_the_end);
    } else if (!surely_at_most(1, op->elements("trips")[0])) {
      results[i] = gathered(results[i], ops::range_1d(0, reshaped(cast_to(op["trips"], DType::Int64), {}), 1), 0);
    }
  }
  return results;
}

}  // namespace

void add_control_converters(LayerConverters& converters) {
  converters.add({ops::cond, ops::while_loop}, convert_control);
  converters.lowerings.add({ops::for_loop}, carry_stacks);
}

}  // namespace graphmill::to_coreml
