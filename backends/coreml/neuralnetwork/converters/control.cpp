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
  return {};
}

/// There are no lists, so what a `for_loop` stacks is carried in variables.
struct Stack {
  Exprs start;
  std::function<Exprs(const Exprs& variables, const Expr& iteration, const Expr& row)> push;
  std::function<Expr(const Exprs& variables)> result;
};

/// Where its size is known at the start, each iteration fills in a row. No blob is empty, so there is at least one.
Stack preallocated(Rewriter& op, const Value& stack) {
  const Expr count = reshaped(cast_to(op["trips"], DType::Int64), {});
  Exprs sizes = unsqueezed(ops::maximum(count, 1), {0});
  if (stack.rank() > 1) sizes.push_back(shape_value(op, sublist(stack.shape(), 1)));
  const bool runs = surely_at_most(1, op->elements("trips")[0]);
  return {ops::fill(concatenated(sizes, 0), Tensor::scalar(0, stack.dtype())),
          [](const Exprs& rows, const Expr& iteration, const Expr& row) {
            return ops::scatter_nd(rows[0], reshaped(iteration, {1, 1}), unsqueezed(row, {0}));
          },
          [=](const Exprs& rows) { return runs ? rows[0] : gathered(rows[0], ops::range_1d(0, count, 1), 0); }};
}

/// Otherwise a vector grows from one spare element. The shape that it will get is carried too, unless that is fixed.
Stack growing(Rewriter& op, const Value& stack) {
  const Shape row_shape = sublist(stack.shape(), 1);
  const bool has_fixed_rows = is_fixed(row_shape);
  Exprs start = full(op, {1}, 0, stack.dtype());
  if (!has_fixed_rows)
    start.push_back(
        op.ints(joined({0}, map(row_shape, [](const Dim& size) { return size.is_constant() ? size.value() : 0; }))));
  return {start,
          [=](const Exprs& all, const Expr& iteration, const Expr& row) {
            Exprs next = concatenated({all[0], reshaped(row, {-1})}, 0);
            if (!has_fixed_rows) next.push_back(concatenated({unsqueezed(iteration + 1, {0}), ops::shape(row)}, 0));
            return next;
          },
          [=](const Exprs& all) {
            const Expr elements = sliced(all[0], 0, 1, to_the_end);
            return has_fixed_rows ? reshaped(elements, joined({-1}, row_shape)) : ops::reshape(elements, all[1]);
          }};
}

Exprs carry_stacks(Rewriter& op) {
  const int64_t count = std::ssize(op->variadic_operands());
  const std::vector<Stack> stacks = map(sublist(op->results(), count), [&](const Value* stack) {
    const bool is_known = ops::is_counted_loop(*op) && std::ranges::all_of(sublist(stack->shape(), 1), &Dim::is_global);
    return is_known ? preallocated(op, *stack) : growing(op, *stack);
  });
  if (stacks.empty()) return {};
  Exprs operands = op.operands();
  Ints bounds{count};  // of each stack's variables
  for (const Stack& stack : stacks) {
    operands = joined(operands, stack.start);
    bounds.push_back(bounds.back() + std::ssize(stack.start));
  }
  const auto body = [&](const Exprs& inputs) {
    const Exprs outputs = op.inline_block(op->block(0), sublist(inputs, 0, 1 + count), Builder::Names::Keep);
    Exprs next = sublist(outputs, 0, 1 + count);
    for (std::size_t i = 0; i < stacks.size(); ++i)
      next = joined(
          next, stacks[i].push(sublist(inputs, 1 + bounds[i], 1 + bounds[i + 1]), inputs[0], outputs[1 + count + i]));
    return next;
  };
  const Exprs variables = op.build_all(ops::for_loop, operands, {}, {body});
  Exprs results = sublist(variables, 0, count);
  for (std::size_t i = 0; i < stacks.size(); ++i)
    results.push_back(stacks[i].result(sublist(variables, bounds[i], bounds[i + 1])));
  return results;
}

}  // namespace

void add_control_converters(LayerConverters& converters) {
  converters.add({ops::cond, ops::while_loop}, convert_control);
  converters.lowerings.add({ops::for_loop}, carry_stacks);
}

}  // namespace graphmill::to_coreml
