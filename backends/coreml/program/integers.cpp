#include "backends/coreml/program/integers.h"

#include "backends/coreml/overflow.h"
#include "lower/indexing.h"
#include "ops/algebra.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "rewrite/sweep.h"

namespace graphmill::to_coreml {
namespace {

using Defs = std::vector<const OpDef*>;

/// A product of two integers that may pass int32, perhaps moved about, as the nearest float32. Empty for other values.
Expr product_as_floats(Rewriter& builder, const Value& value, const Ranges& ranges, int moves = 0) {
  constexpr int most_moves = 8;
  const Op* op = value.producer();
  if (!op || op->result_count() != 1 || moves > most_moves || !exceeds(DType::Int32, value, ranges)) return {};
  Exprs operands = builder.use(op->operands());
  const bool is_outer_product =
      op->is(ops::matmul) && op->rank() > 1 && op->type().dim(op->flag("transpose_x") ? -2 : -1) == 1;
  if (op->is(ops::mul) || op->is(ops::square) || is_outer_product) {
    for (Expr& factor : operands) {
      if (ranges.of(*factor).magnitude() > exact_range(DType::Float32).max) return {};
      factor = cast_to(factor, DType::Float32);
    }
  } else {
    const auto is_data = [](const OperandSpec& spec) { return spec.role == OperandSpec::Role::Data; };
    if (!op->def().moves_data || !op->def().has_operand("x") || std::ranges::count_if(op->def().operands, is_data) != 1)
      return {};
    operands[0] = product_as_floats(builder, *operands[0], ranges, moves + 1);
    if (!operands[0]) return {};
  }
  return builder.build(op->def(), operands, op->attributes());
}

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

bool multiply_as_floats(Program& program, const Ranges& ranges) {
  return rewrite_each(program, [&](Rewriter& op) -> Exprs {
    if (op->is(ops::cast) && !is_integer(op->result().dtype())) {
      const Expr product = product_as_floats(op, *op["x"], ranges);
      return product ? cast_to(product, op->result().dtype()) : Expr();
    }
    const bool compares = op->def().is_elementwise && op->operand_count() == 2 && op->result().dtype() == DType::Bool;
    if (!compares || !is_integer(op->dtype()) || ranges.of(*op["y"]).magnitude() >= exact_range(DType::Float32).max)
      return {};
    const Expr product = product_as_floats(op, *op["x"], ranges);
    return product ? op->def()(product, cast_to(op["y"], DType::Float32)) : Expr();
  });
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
