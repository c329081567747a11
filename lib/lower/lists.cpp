#include "lower/lists.h"

#include "lower/loops.h"
#include "ops/algebra.h"
#include "ops/control.h"
#include "ops/list.h"
#include "rewrite/sweep.h"

namespace graphmill::lowering {
namespace {

constexpr int64_t max_unrolled_iterations = 64;

bool is_list_or_unranked(const Value* value) { return value->type().is_list() || !value->type().has_rank(); }

}  // namespace

bool unpack_known_lists(Program& program) {
  return rewrite_each(program, [](Rewriter& op) -> Exprs {
    if (op->is(ops::for_loop))
      return std::ranges::any_of(op->results(), is_list_or_unranked) ? unroll(op, max_unrolled_iterations) : Exprs();
    if (op->is(ops::cond) && op->is_constant("pred") && !op->has_effects())
      return op.inline_block(op->block(op["pred"]->scalar() == 0 ? 1 : 0), {}, Builder::Names::Keep);
    if (!op->def().has_operand("ls")) return {};
    if (op->is(ops::list_length) && op->result().has_symbolic_elements())
      return size_value(op, op->result().elements()[0]);
    return op->def().decompose ? op->def().decompose(op) : Exprs();
  });
}

}  // namespace graphmill::lowering
