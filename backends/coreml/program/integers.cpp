#include "backends/coreml/program/integers.h"

#include <ranges>

#include "lower/indexing.h"
#include "ops/algebra.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/list.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "rewrite/sweep.h"
#include "support/hash_map.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

using Defs = std::vector<const OpDef*>;

/// Finds where storing integers in 32 bits could change a result. A value that does not fit is held as the nearest
/// int32. That does no harm while it is only moved, ordered or compared with smaller ones, as with the end of an open
/// slice.
class OverflowSearch {
 public:
  OverflowSearch(const Program& program, int64_t integer_bound) : program_(&program), ranges_(program, integer_bound) {
    program.body().walk([&](const Op& op) { ops_.push_back(&op); });
    for (const Op* op : ops_ | std::views::reverse) {
      if (std::ranges::all_of(op->results(), [&](const Value* result) { return only_measures(*result); }))
        measuring_.insert(op);
    }
  }

  /// Empty if there is none.
  std::string first_problem() const {
    for (const Op* op : ops_) {
      const Values values = joined(op->results(), op->operands());
      const auto big = std::ranges::find_if(values, [&](const Value* value) { return is_big(value); });
      if (big != values.end() && !is_harmless(*op)) return fmt::format("{}: {}", op->place(), reach_of(**big));
    }
    for (const auto& [name, value] : program_->outputs()) {
      if (is_big(value)) return fmt::format("the output {}: {}", quote(name), reach_of(*value));
    }
    return {};
  }

 private:
  bool is_big(const Value* value) const {
    return value && is_integer(value->dtype()) && !holds_all_of(DType::Int32, value->dtype()) &&
           !ranges_.of(*value).is_within(Range::of(DType::Int32));
  }

  std::string reach_of(const Value& value) const {
    return fmt::format("its {} values may reach {:.3g}", value.dtype(), ranges_.of(value).magnitude());
  }

  /// Whether a value ends up only as sizes and indices. Those fit, or no tensor of Core ML could have them.
  bool only_measures(const Value& value) const {
    if (!is_integer(value.dtype()) || value.is_block_output()) return false;
    return std::ranges::all_of(value.users(), [&](const Op* user) {
      if (user->is(ops::slice_by_index) && user->operand(0) != &value) return value.has_symbolic_elements();
      const bool is_index = user->def().spec_at(position_in(*user, value)).role == OperandSpec::Role::Index;
      const bool passes_on = user->def().moves_data || is_sum_or_product(*user) || user->is(ops::cast);
      return is_index || (passes_on && measuring_.contains(user));
    });
  }

  static std::size_t position_in(const Op& user, const Value& value) {
    std::size_t position = 0;
    while (position + 1 < user.def().operands.size() && user.operand(position) != &value) ++position;
    return position;
  }

  static bool is_sum_or_product(const Op& op) {
    return contains(Defs{&ops::add, &ops::sub, &ops::mul, &ops::reduce_prod, &ops::range_1d}, &op.def());
  }

  bool is_harmless(const Op& op) const {
    const Values operands = op.operands();
    if (contains(Defs{&ops::equal, &ops::not_equal, &ops::less, &ops::less_equal, &ops::greater, &ops::greater_equal},
                 &op.def())) {
      return std::ranges::any_of(operands, [&](const Value* x) { return ranges_.of(*x).magnitude() < INT32_MAX; });
    }
    if (op.is(ops::cast) && is_integer(op.result().dtype()) && is_integer(op.dtype()))
      return !ranges_.may_wrap(op.result()) || measuring_.contains(&op);
    const bool keeps_order =
        contains(Defs{&ops::minimum, &ops::maximum, &ops::reduce_min, &ops::reduce_max, &ops::shape}, &op.def());
    if (keeps_order || op.def().moves_data || op.def().execute) return true;
    const auto is_big_constant = [&](const Value* x) { return is_big(x) && x->constant(); };
    return measuring_.contains(&op) && std::ranges::none_of(operands, is_big_constant);
  }

  const Program* program_;
  Ranges ranges_;
  std::vector<const Op*> ops_;
  HashSet<const Op*> measuring_;
};

/// The index inside `select(index < 0, index + size, index)`.
Value* guarded_index(const Op* op) {
  if (!op || !op->is(ops::select)) return nullptr;
  Value* index = op->operand("b");
  const Op* test = op->operand("cond")->producer();
  const Op* shift = op->operand("a")->producer();
  const bool is_guard = test && test->is(ops::less) && test->operand(0) == index && test->operand(1)->scalar() == 0 &&
                        shift && shift->is(ops::add) && shift->operand(0) == index &&
                        index->type() == op->result().type();
  return is_guard && is_integer(index->dtype()) ? index : nullptr;
}

bool is_guarded(const Op& op) {
  const Op* guard = op.operand("indices")->producer();
  if (op.is(ops::scatter_nd) || !guarded_index(guard)) return false;
  const Value* shift = guard->operand("a")->producer()->operand(1);
  return shift->rank() == 0 && shift->elements()[0] == op.shape()[op.axis()];
}

}  // namespace

void check_integers_fit(const Program& program, int64_t integer_bound, const Log& log) {
  if (OverflowSearch(program, std::max<int64_t>(integer_bound, INT32_MAX)).first_problem().empty()) return;
  const std::string problem = OverflowSearch(program, integer_bound).first_problem();
  require(
      problem.empty(),
      "{}, and Core ML computes with 32 bits. That takes integer inputs to lie within ±{}; if they are smaller, say "
      "so with --integer-bound, or narrow the flexible dimensions with --dim",
      problem, integer_bound);
  log.info(
      "integers are computed with 32 bits, which is exact while inputs, sizes and counts lie within ±{} "
      "(--integer-bound)",
      integer_bound);
}

bool guard_indices(Program& program, const Ranges& ranges, Target target) {
  const Defs indexing{&ops::gather, &ops::gather_along_axis, &ops::scatter_along_axis, &ops::scatter_nd};
  HashSet<const Value*> guarded;
  return rewrite_each(program, [&](Rewriter& op) -> Exprs {
    if (Value* index = guarded_index(&*op)) return ranges.of(*index).min >= 0 ? op.use(index) : Expr();
    if (target < Target::IOS17 || !contains(indexing, &op->def())) return {};
    const Value* indices = op->operand("indices");
    if (ranges.of(*indices).min >= 0 || guarded.contains(indices) || is_guarded(*op)) return {};
    const Exprs results = lowering::count_indices_from_front(op);
    if (const Op* rebuilt = results[0]->producer()) guarded.insert(rebuilt->operand("indices"));
    return results;
  });
}

}  // namespace graphmill::to_coreml
