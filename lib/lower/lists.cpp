#include "lower/lists.h"

#include "lower/loops.h"
#include "ops/algebra.h"
#include "ops/control.h"
#include "ops/list.h"
#include "rewrite/sweep.h"
#include "support/hash_map.h"

namespace graphmill::lowering {
namespace {

constexpr int64_t max_unrolled_iterations = 64;

bool is_list_or_unranked(const Value* value) { return value->type().is_list() || !value->type().has_rank(); }

bool works_at_known_place(const Op* op) {
  return (op->is(ops::list_insert) || op->is(ops::list_read)) && op->is_constant("index");
}

/// Follows chains of insertions without a `make_list` for each step, which would take quadratic time.
class GrowingLists {
 public:
  bool takes(const Op& op) const {
    const Value* list = works_at_known_place(&op) ? op.operand("ls") : nullptr;
    return list && (items_.contains(list) || (list->producer() && list->producer()->is(ops::make_list)));
  }

  /// An insertion stays, for as long as later steps read it.
  Exprs unpack(Rewriter& op) {
    const Value* list = op->operand("ls");
    if (!items_.contains(list)) items_[list] = list->producer()->operands();
    Values& known = items_.at(list);
    if (op->is(ops::list_read)) return op.use(known[place(*op, std::ssize(known), false)]);
    Values items = list->has_one_use() ? std::move(known) : known;
    items.insert(items.begin() + place(*op, std::ssize(items), true), op->operand("value"));
    const auto is_step = [](const Op* user) { return works_at_known_place(user) || user->is(ops::list_length); };
    if (op->result().is_block_output() || !std::ranges::all_of(op->result().users(), is_step))
      return op.build(ops::make_list, items, {{"dtype", op->dtype()}});
    items_[&op->result()] = std::move(items);
    return {};
  }

 private:
  static int64_t place(const Op& op, int64_t length, bool inserts) {
    const int64_t index = op.has("index") ? op.integer("index") : length;
    require(index >= -length && index < length + (inserts ? 1 : 0), "the index {} is out of range for a list of {}",
            index, length);
    return index < 0 ? index + length : index;
  }

  HashMap<const Value*, Values> items_;
};

}  // namespace

bool unpack_known_lists(Program& program) {
  GrowingLists growing;
  return rewrite_each(program, [&](Rewriter& op) -> Exprs {
    if (growing.takes(*op)) return growing.unpack(op);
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
