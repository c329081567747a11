#include <map>

#include "ops/algebra.h"
#include "ops/layout.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"
#include "support/hash_map.h"

namespace graphmill::passes {
namespace {

/// Whether the op could as well work on transposed operands, were its axes renumbered.
bool takes_any_layout(const Op& op) {
  if (op.result_count() == 0 || !op.result().type().has_rank() || op.result().rank() < 2) return false;
  const auto has_rank = [](const Value* value) { return !value || value->type().has_rank(); };
  if (op.def().is_opaque() || op.def().has_effects || !std::ranges::all_of(op.operands(), has_rank)) return false;
  if (op.def().is_elementwise || op.def().works_along_axis) return true;
  if (op.is(ops::pad)) return op.is_constant("pad");
  if (op.is(ops::slice_by_index)) return op.has("axes") && op.is_constant("axes");
  return op.def().is_reduction && op.flag("keep_dims") && (!op.def().has_operand("axes") || op.is_constant("axes"));
}

/// The operands that have the layout of the op's results. A single value has every layout.
Values laid_out_operands(const Op& op) {
  Values operands = op.def().is_elementwise || op.is(ops::concat) ? op.operands() : Values{op.operand(0)};
  std::erase_if(operands, [](const Value* value) { return !value || value->shape() == Shape(value->rank(), 1); });
  return operands;
}

bool is_transpose(const Op* op) { return op && op->is(ops::transpose); }

/// Connected ops that take any layout. Giving all of them another one adds or cancels transposes only at the border.
struct Region {
  std::vector<Op*> ops;
  HashSet<const Op*> members;

  int64_t rank() const { return ops[0]->result().rank(); }

  bool has_all_readers_of(const Value& value) const {
    for (const Use* use = value.first_use(); use; use = use->next()) {
      if (!members.contains(use->user())) return false;
    }
    return true;
  }
};

std::vector<Region> regions_of(const Program& program) {
  std::vector<Op*> ops;
  HashMap<const Op*, const Op*> leaders;
  const auto leader_of = [&](const Op* op) {
    while (leaders[op] != op) op = leaders[op] = leaders[leaders[op]];
    return op;
  };
  program.body().walk([&](Op& op) {
    if (!takes_any_layout(op)) return;
    ops.push_back(&op);
    leaders[&op] = &op;
    for (const Value* operand : laid_out_operands(op)) {
      const Op* producer = operand->producer();
      const bool joins =
          leaders.contains(producer) && producer->parent() == op.parent() && operand->rank() == op.result().rank();
      if (joins) leaders[leader_of(&op)] = leader_of(producer);
    }
  });
  std::vector<Region> regions;
  HashMap<const Op*, std::size_t> positions;
  for (Op* op : ops) {
    const auto [position, is_new] = positions.try_emplace(leader_of(op), regions.size());
    if (is_new) regions.emplace_back();
    regions[position->second].ops.push_back(op);
    regions[position->second].members.insert(op);
  }
  return regions;
}

/// The permutation of a region's values that leaves the fewest ops, if that is fewer than now.
std::optional<Ints> best_layout(const Region& region) {
  int64_t cost = 0;                   // of a permutation that cancels nothing
  std::map<Ints, int64_t> cancelled;  // by each that does
  HashSet<const Value*> inputs;
  for (const Op* op : region.ops) {
    for (const Value* input : laid_out_operands(*op)) {
      if (input->constant() || region.members.contains(input->producer()) || !inputs.insert(input).second) continue;
      cost += input->rank() == region.rank() ? 1 : 2;
      if (input->rank() != region.rank() || !is_transpose(input->producer())) continue;
      cost -= region.has_all_readers_of(*input) ? 1 : 0;
      ++cancelled[ops::inverse_permutation(ops::permutation(*input->producer()))];
    }
    for (const Value* result : op->results()) {
      bool must_turn_back = result->is_block_output();
      for (const Op* user : result->users()) {
        if (is_transpose(user)) ++cancelled[ops::permutation(*user)];
        must_turn_back |= !is_transpose(user) && !region.members.contains(user);
      }
      cost += must_turn_back ? 1 : 0;
    }
  }
  const auto best = std::ranges::max_element(cancelled, {}, [](const auto& entry) { return entry.second; });
  return best != cancelled.end() && best->second > cost ? std::optional(best->first) : std::nullopt;
}

/// Rebuilds the ops of a region, each between a transpose by `perm` and one that undoes it. Neighbours cancel.
class Relayout {
 public:
  explicit Relayout(const Ints& perm) : perm_(perm), inverse_(ops::inverse_permutation(perm)) {}

  Exprs rebuild(Rewriter& op) {
    const Values laid_out = laid_out_operands(*op);
    const HashSet<const Value*> turns(laid_out.begin(), laid_out.end());
    Operands operands;
    for (const Expr& operand : op.operands())
      operands.emplace_back(turns.contains(operand.get()) ? turned(operand) : operand);
    if (op->is(ops::pad)) operands[1] = turned_amounts(op->ints("pad"));
    if (op->def().has_operand("axes") && op->has("axes")) {
      operands[op->def().position_of("axes")] = picked(inverse_, op->axes());
    }
    Attributes attributes = op->attributes();
    if (find_attribute(attributes, "axis")) attributes = updated(attributes, {{"axis", inverse_[op->axis()]}});
    return map(op.build_all(op->def(), operands, attributes), [&](const Expr& y) { return transposed(y, inverse_); });
  }

 private:
  Expr turned(const Expr& x) {
    Value*& known = turned_[x.get()];
    const bool is_gone = known && known->producer() && !known->producer()->parent();
    if (!known || is_gone) known = retransposed(unsqueezed(x, iota(0, std::ssize(perm_) - x.rank())), perm_).get();
    return x.builder().use(known);
  }

  Ints turned_amounts(const Ints& amounts) const {
    Ints turned;
    for (const int64_t axis : perm_) turned = joined(turned, sublist(amounts, 2 * axis, 2 * axis + 2));
    return turned;
  }

  Ints perm_;
  Ints inverse_;
  HashMap<const Value*, Value*> turned_;
};

bool change_layout(Program& program, const Context& context, const Region& region, const Ints& perm) {
  bool changed = false;
  Relayout relayout(perm);
  std::vector<Op*> readers;
  for (Op* op : region.ops) {
    for (const Value* result : op->results())
      std::ranges::copy_if(result->users(), std::back_inserter(readers), is_transpose);
    Rewriter rewriter(program, *op);
    changed |= attempt_legally(rewriter, context, [&] { return relayout.rebuild(rewriter); }).has_value();
  }
  for (Op* reader : readers) {
    if (!reader->parent()) continue;
    Rewriter rewriter(program, *reader);
    attempt_legally(rewriter, context, [&] { return retransposed(rewriter["x"], ops::permutation(*reader)); });
  }
  return changed;
}

bool cancel_transposes(Program& program, const Settings&, const Context& context) {
  bool changed = remove_dead_code(program);  // so that a replacement erases nothing that is still listed
  bool has_transposes = false;
  program.body().walk([&](const Op& op) { has_transposes |= is_transpose(&op); });
  for (const Region& region : has_transposes ? regions_of(program) : std::vector<Region>()) {
    if (const auto perm = best_layout(region)) changed |= change_layout(program, context, region, *perm);
  }
  return changed;
}

}  // namespace

/// transpose(relu(add(transpose(a), transpose(b))))  =>  relu(add(a, b)), where the transposes undo one another
Pass reduce_transposes() {
  return {"reduce_transposes",
          "Cancels transposes across element-wise ops, concats, splits, slices, pads, reductions and softmax.",
          {},
          cancel_transposes};
}

}  // namespace graphmill::passes
