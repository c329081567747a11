#include "ops/control.h"

#include "ops/algebra.h"
#include "ops/define.h"
#include "ops/list.h"
#include "tensor/strided.h"

namespace graphmill::ops {
namespace {

template <class T>
T item(const Datum& datum) {
  return std::get<Constant>(datum).load().item<T>();
}

Types either_of(const Types& a, const Types& b) {
  require(a.size() == b.size(), "a block gives {} values where {} are expected", b.size(), a.size());
  return map(iota(0, std::ssize(a)), [&](int64_t i) { return either(a[i], b[i]); });
}

void expect_verdict(const Values& outputs) {
  const bool fits = !outputs.empty() && (outputs[0]->type().is_unknown() || outputs[0]->type().holds(DType::Bool));
  require(fits, "a loop's block must first give one bool, which says whether to go on");
}

/// What the variables may be after any number of iterations. Position `first` of the body's inputs and outputs is
/// theirs.
Types carried_types(const Op& op, const Block& body, int64_t first) {
  const Types start = types_of(op.variadic_operands());
  const auto carried = [&](const Values& values) {
    return types_of(sublist(values, first, first + std::ssize(start)));
  };
  return either_of(either_of(start, carried(body.inputs())), carried(body.outputs()));
}

Types while_inputs(const Op& op, const Types* last) {
  return last ? either_of(*last, types_of(op.block(1).outputs())) : types_of(op.operands());
}

Data run_while(const Op& op, const Data& operands, const RunBlock& run) {
  Data variables = operands;
  while (item<bool>(run(op.block(0), variables)[0])) variables = run(op.block(1), variables);
  return variables;
}

int64_t variable_count(const Op& op) { return std::ssize(op.variadic_operands()); }

Types for_inputs(const Op& op, const Types* last) {
  const Types counter{Type::scalar(DType::Int64)};
  if (!last) return joined(counter, types_of(op.variadic_operands()));
  return joined(counter,
                either_of(sublist(*last, 1), types_of(sublist(op.block(0).outputs(), 1, 1 + variable_count(op)))));
}

Types for_types(const Op& op) {
  const Values outputs = op.block(0).outputs();
  expect_verdict(outputs);
  expect_single(op, "trips");
  expect_single(op, "condition");
  const Dim iterations =
      is_counted_loop(op) && op.type("trips").is_fixed() ? max(op.elements("trips")[0], 0) : Dim::unknown();
  Types types = carried_types(op, op.block(0), 1);
  for (const Value* slice : sublist(outputs, 1 + variable_count(op))) {
    require(!slice->type().is_list(), "a loop cannot stack lists");
    const Type type = slice->type().without_local_dims();
    types.push_back(type.has_rank() ? Type(type.dtype(), joined({iterations}, type.shape())) : type);
  }
  return types;
}

Data run_for(const Op& op, const Data& operands, const RunBlock& run) {
  const int64_t iterations = op.has("trips") ? item<int64_t>(operands[0]) : INT64_MAX;
  const int64_t carried = variable_count(op);
  Data variables = sublist(operands, 2);
  std::vector<std::vector<Tensor>> slices(op.result_count() - carried);
  bool goes_on = !op.has("condition") || item<bool>(operands[1]);
  for (int64_t iteration = 0; iteration < iterations && goes_on; ++iteration) {
    const Data outputs = run(op.block(0), joined<Datum>({Constant(Tensor::scalar(iteration))}, variables));
    goes_on = item<bool>(outputs[0]);
    variables = sublist(outputs, 1, 1 + carried);
    for (std::size_t i = 0; i < slices.size(); ++i)
      slices[i].push_back(std::get<Constant>(outputs[1 + carried + i]).load());
  }
  for (const auto& parts : slices)
    variables.emplace_back(join_tensors(parts, 0, true, op.result(variables.size()).type()));
  return variables;
}

/// The variables of the while loop are the iteration, the verdict, those of the for loop, and a list for each stack.
Exprs for_by_while(Rewriter& op) {
  const int64_t first_list = 2 + variable_count(*op);
  const Expr iterations = op["trips"] ? reshaped(cast_to(op["trips"], DType::Int64), {}) : Expr();
  const Expr verdict = op["condition"] ? reshaped(op["condition"], {}) : op.scalar(1, DType::Bool);
  Exprs start = joined({op.scalar(0, DType::Int64), verdict}, op.variadic_operands());
  for (const Value* stack : sublist(op->results(), first_list - 2))
    start.push_back(op.build(make_list, {}, {{"dtype", stack->dtype()}}));

  const auto test = [&](const Exprs& state) -> Exprs {
    if (!iterations) return state[1];
    return is_counted_loop(*op) ? state[0] < iterations : (state[0] < iterations) & state[1];
  };
  const auto step = [&](const Exprs& state) -> Exprs {
    Exprs next =
        joined({state[0] + 1}, op.inline_block(op->block(0), joined({state[0]}, sublist(state, 2, first_list))));
    next[1] = reshaped(next[1], {});
    for (std::size_t i = first_list; i < next.size(); ++i) next[i] = list_insert(state[i], next[i]);
    return next;
  };
  Exprs results = op.build_all(while_loop, start, {}, {test, step});
  for (std::size_t i = first_list; i < results.size(); ++i)
    results[i] = list_concat({results[i]}, {{"new_axis", true}});
  return sublist(results, 2);
}

}  // namespace

bool is_counted_loop(const Op& loop) {
  const Value* start = loop.operand("condition");
  return loop.has("trips") && (!start || start->scalar() == 1) && loop.block(0).outputs()[0]->scalar() == 1;
}

const OpDef cond{
    .name = "cond",
    .operands = {mask("pred")},
    .infer =
        [](const Op& op) {
          expect_single(op, "pred");
          return either_of(types_of(op.block(0).outputs()), types_of(op.block(1).outputs()));
        },
    .execute = [](const Op& op, const Data& operands,
                  const RunBlock& run) { return run(op.block(item<bool>(operands[0]) ? 0 : 1), {}); },
    .block_count = 2,
};

const OpDef while_loop{
    .name = "while_loop",
    .operands = {many(any("loop_vars"))},
    .infer =
        [](const Op& op) {
          expect_verdict(op.block(0).outputs());
          return carried_types(op, op.block(1), 0);
        },
    .execute = run_while,
    .block_inputs = while_inputs,
    .block_count = 2,
};

const OpDef for_loop{
    .name = "for_loop",
    .operands = {maybe(indices("trips")), maybe(mask("condition")), many(any("loop_vars"))},
    .infer = for_types,
    .decompose = for_by_while,
    .execute = run_for,
    .block_inputs = for_inputs,
    .block_count = 1,
};

void add_control_ops(OpTable& table) { table.add("control", {cond, while_loop, for_loop}); }

}  // namespace graphmill::ops
