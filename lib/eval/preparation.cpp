#include "eval/preparation.h"

#include "eval/interpreter.h"
#include "ir/captures.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/window.h"
#include "tensor/deferred.h"

namespace graphmill {
namespace {

int64_t widened_bytes(const Value& value) {
  return element_count(fixed(value.shape())) * std::max(byte_width(value.dtype()), 4);
}

}  // namespace

Preparation::Preparation(const Program& program, int64_t room) : room_(room) {
  find_last_uses(program.body(), true);
  if (room == 0) return;
  for (const Op& op : program.body()) {
    if (!expands_weight(op) || widened_bytes(op.result()) > room_) continue;
    const Data parts = map(op.operands(), [&](const Value* part) {
      return !part ? Datum() : Datum(part->constant() ? *part->constant() : *weight(*part));
    });
    keep(op.result(), std::get<Constant>(at([&] { return op.place(); }, [&] { return evaluate(op, parts)[0]; })));
  }
  const auto runs = [&](const Op* op) { return op->result_count() != 1 || !weight(op->result()); };
  for (const Value* constant : program.constants()) {
    if (std::ranges::any_of(constant->users(), runs) && widened_bytes(*constant) <= room_)
      keep(*constant, *constant->constant());
  }
}

Preparation::Preparation(const Op& op) {
  for (const auto& block : op.blocks()) find_last_uses(*block, false);
}

const Constant* Preparation::weight(const Value& value) const {
  const auto found = weights_.find(&value);
  return found == weights_.end() ? nullptr : &found->second;
}

void Preparation::find_last_uses(const Block& block, bool is_outermost) {
  const Values outputs = block.outputs();
  HashSet<const Value*> needed(outputs.begin(), outputs.end());
  for (const Op* op = block.last(); op; op = op->previous()) {
    Values& dying = last_uses_[op];
    for (Value* value : joined(joined(op->results(), op->operands()), captured_by(*op))) {
      // A constant lives in a frame only where it was substituted.
      const bool is_own = value && (value->constant() ? is_outermost && value->has_one_use()
                                                      : value->producer() && value->producer()->parent() == &block);
      if (is_own && needed.insert(value).second) dying.push_back(value);
    }
    for (const auto& inner : op->blocks()) find_last_uses(*inner, false);
  }
}

bool Preparation::expands_weight(const Op& op) const {
  const auto is_at_hand = [&](const Value* part) { return !part || part->constant() || weight(*part); };
  return (op.def().decompresses || op.is(ops::transpose)) && op.result().type().is_fixed() &&
         std::ranges::all_of(op.operands(), is_at_hand);
}

void Preparation::keep(const Value& value, const Constant& content) {
  room_ -= widened_bytes(value);
  weights_.emplace(&value, ready_for_kernels(value, content));
}

Constant ready_for_kernels(const Value& weight, const Constant& content) {
  const auto widens = [](const Op* op) {
    return op->is(ops::conv) || op->is(ops::conv_transpose) || op->is(ops::matmul) || op->is(ops::linear) ||
           op->is(ops::gather) || op->is(ops::transpose);
  };
  const bool is_widened =
      weight.dtype() == DType::Float16 && !weight.is_block_output() && std::ranges::all_of(weight.users(), widens);
  return (is_widened ? deferred::cast(content, DType::Float32) : content).load();
}

}  // namespace graphmill
