#include "backends/coreml/program/lists.h"

#include "backends/coreml/program/call.h"
#include "ops/algebra.h"
#include "ops/control.h"
#include "ops/coreml.h"
#include "ops/list.h"
#include "rewrite/sweep.h"

namespace graphmill::to_coreml {
namespace {

Exprs unrolled(Rewriter& op) {
  constexpr int64_t most_trips = 64;
  const auto is_awkward = [](const Value* result) { return result->type().is_list() || !result->type().has_rank(); };
  if (!ops::runs_every_trip(*op) || std::ranges::none_of(op->results(), is_awkward)) return {};
  const int64_t trips = op->integer("trips");
  if (trips < 1 || trips > most_trips) return {};
  Exprs variables = op.variadic_operands();
  const int64_t first_stack = 1 + std::ssize(variables);
  std::vector<Exprs> stacks(op->result_count() - variables.size());
  for (const int64_t trip : iota(0, trips)) {
    const Exprs next = op.inline_block(op->block(0), joined({op.constant(Tensor::scalar(trip))}, variables));
    variables = sublist(next, 1, first_stack);
    for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(next[first_stack + i]);
  }
  return joined(variables, map(stacks, [](const Exprs& slices) { return stacked(slices, 0); }));
}

Expr moved_up(Rewriter& op, const Expr& place) {
  if (op->is(ops::list_read) && !is_natural(*place)) {
    return place + ops::select(place < 0, cast_to(ops::list_length(op["ls"]), place.dtype()), 1);
  }
  const Op* step_down = place.made_by(ops::sub);
  return step_down && step_down->operand(1)->scalar() == 1 ? op.use(step_down->operand(0)) : place + 1;
}

}  // namespace

bool unpack_known_lists(Program& program) {
  return rewrite_each(program, [](Rewriter& op) -> Exprs {
    if (op->is(ops::for_loop)) return unrolled(op);
    if (op->is(ops::cond) && op->is_constant("pred") && !op->has_effects())
      return op.inline_block(op->block(op["pred"]->scalar() == 0 ? 1 : 0), {}, Builder::Names::Keep);
    if (!op->def().has_operand("ls")) return {};
    if (op->is(ops::list_length) && op->result().has_symbolic_elements())
      return size_value(op, op->result().elements()[0]);
    return op->def().decompose ? op->def().decompose(op) : Exprs();
  });
}

bool start_lists_at_one(Program& program) {
  std::vector<Op*> on_lists;
  program.body().walk([&](Op& op) {
    if (op.is(ops::coreml::make_list) || op.def().has_operand("ls")) on_lists.push_back(&op);
  });
  for (Op* op : on_lists) {
    Rewriter rewriter(program, *op);
    const std::size_t position = op->is(ops::coreml::make_list) ? 0 : 1;
    if (op->is(ops::list_length)) {
      rewriter.replace(rewriter.rebuild({})[0] - 1);
    } else {
      op->set_operand(position, moved_up(rewriter, rewriter.use(op->operand(position))).get());
    }
  }
  return !on_lists.empty();
}

}  // namespace graphmill::to_coreml
