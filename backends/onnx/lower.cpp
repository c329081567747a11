#include "backends/onnx/lower.h"

#include "backends/onnx/own_ops.h"
#include "ops/algebra.h"
#include "ops/control.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/quantisation.h"
#include "ops/resize.h"
#include "ops/shaping.h"
#include "ops/window.h"

namespace graphmill::to_onnx {
namespace {

Exprs with_explicit_transposes(Rewriter& op) {
  if (!op->flag("transpose_x") && !op->flag("transpose_y")) return {};
  const auto turned = [&](const char* operand, const char* flag) {
    return op->flag(flag) && op->rank(operand) > 1 ? moved_axis(op[operand], -1, -2) : op[operand];
  };
  return ops::matmul(turned("x", "transpose_x"), turned("y", "transpose_y"));
}

/// For the results of an op whose decomposition leads back to the one that it replaces.
Exprs legal(const Exprs& results, const Target& target) {
  const Op* op = results.empty() ? nullptr : results[0]->producer();
  const std::string objection = op ? target.objection(*op) : "";
  require(objection.empty(), "{}", objection);
  return results;
}

Exprs while_as_for(Rewriter& op, const Target& target) {
  const auto goes_on = [&](const Exprs& variables) { return op.inline_block(op->block(0), variables).at(0); };
  const auto body = [&](const Exprs& inputs) {
    const Exprs next = op.inline_block(op->block(1), sublist(inputs, 1));
    return Exprs(joined({goes_on(next)}, next));
  };
  const Exprs operands = joined({Expr(), goes_on(op.operands())}, op.operands());
  return legal(op.build_all(ops::for_loop, operands, {}, {body}), target);
}

/// Before opset 18, Resize has an entry for every axis.
Exprs resize_every_axis(Rewriter& op) {
  if (op->ints("axes").empty() || op->has("roi") || op->text("keep_aspect_ratio_policy") != "stretch") return {};
  const int64_t rank = op->rank();
  Ints places = iota(0, rank);
  for (int64_t next = rank; const int64_t axis : op->axes()) places[axis] = next++;
  const auto filled = [&](const Expr& others, const Expr& given) {
    return gathered(concatenated({others, cast_to(given, others.dtype())}, 0), places, 0);
  };
  const Rewriter::Changes changes =
      op["scales"] ? Rewriter::Changes{{"scales", filled(full(op, {rank}, 1, DType::Float32), op["scales"])}}
                   : Rewriter::Changes{{"sizes", filled(ops::shape(op["x"]), op["sizes"])}};
  return op.rebuild(changes, {{"axes", Ints()}});
}

/// Types in which an op gives the same results once they are cast back, the narrowest first.
std::vector<DType> wider_types(const Op& op, DType dtype) {
  if (op.is(ops::cast) || op.is(ops::bitcast) || op.is(ops::dequantize)) return {};
  std::vector<DType> types = is_float(dtype) ? std::vector{DType::Float32} : std::vector{DType::Int32, DType::Int64};
  if (op.is(ops::conv)) types.push_back(DType::Float64);
  std::erase_if(types, [&](DType wide) { return wide == dtype || !holds_all_of(wide, dtype); });
  return types;
}

/// For an element type that ONNX's op does not take.
Exprs in_wider_type(Rewriter& op, const Target& target) {
  const auto is_data = [&](int64_t i) {
    return op->operand(i) && op->def().spec_at(i).role == OperandSpec::Role::Data;
  };
  const Ints positions = iota(0, static_cast<int64_t>(op->operand_count()));
  const auto first = std::ranges::find_if(positions, is_data);
  if (first == positions.end() || op->result_count() == 0 || op->result().type().is_list()) return {};
  for (const DType wide : wider_types(*op, op->operand(*first)->dtype())) {
    Exprs operands = op.operands();
    for (const int64_t i : positions) operands[i] = is_data(i) ? cast_to(operands[i], wide) : operands[i];
    Op& widened = op.add_op(op->def(), operands, op->attributes());
    if (!target.objection(widened).empty()) {
      op.program().erase(widened);
      continue;
    }
    return map(iota(0, static_cast<int64_t>(op->result_count())),
               [&](int64_t i) { return cast_to(op.use(&widened.result(i)), op->result(i).dtype()); });
  }
  return {};
}

Exprs lower_by_kind(Rewriter& op, const Target& target) {
  if (op->is(ops::matmul)) return with_explicit_transposes(op);
  if (op->is(ops::non_zero)) return transposed(legal(non_zero_by_axis.all({op["x"]}), target)[0], {1, 0});
  if (op->is(ops::while_loop)) return while_as_for(op, target);
  if (op->is(ops::resize)) return resize_every_axis(op);
  return {};
}

}  // namespace

Exprs lower(Rewriter& op, const Target& target) {
  Exprs results = lower_by_kind(op, target);
  return results.empty() ? in_wider_type(op, target) : results;
}

}  // namespace graphmill::to_onnx
