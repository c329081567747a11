#include "backends/coreml/program/lists.h"

#include "lower/non_negative.h"
#include "ops/algebra.h"
#include "ops/coreml.h"
#include "ops/list.h"

namespace graphmill::to_coreml {
namespace {

Expr moved_up(Rewriter& op, const Expr& place) {
  if (op->is(ops::list_read) && !lowering::is_non_negative(*place)) {
    return place + ops::select(place < 0, cast_to(ops::list_length(op["ls"]), place.dtype()), 1);
  }
  const Op* step_down = place.made_by(ops::sub);
  return step_down && step_down->operand(1)->scalar() == 1 ? op.use(step_down->operand(0)) : place + 1;
}

}  // namespace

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
