#include "backends/onnx/lower.h"

#include "backends/onnx/own_ops.h"
#include "lower/loops.h"
#include "lower/matmul.h"
#include "lower/resize.h"
#include "lower/widen.h"
#include "lower/window.h"
#include "ops/algebra.h"
#include "ops/control.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/positional.h"
#include "ops/quantisation.h"
#include "ops/resize.h"
#include "ops/window.h"

namespace graphmill::to_onnx {
namespace {

/// For the results of an op whose decomposition leads back to the one that it replaces.
Exprs legal(const Exprs& results, const Target& target) {
  const Op* op = results.empty() ? nullptr : results[0]->producer();
  const Objection objection = op ? target.objection(*op) : Objection();
  if (!objection.empty()) throw ObjectionError(objection);
  return results;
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
  const std::optional<DType> dtype = lowering::data_type(*op);
  if (!dtype || op->result_count() == 0 || op->result().type().is_list()) return {};
  const auto is_legal = [&](const Op& widened) { return target.objection(widened).empty(); };
  return lowering::widen_until_legal(op, wider_types(*op, *dtype), is_legal);
}

Exprs lower_by_kind(Rewriter& op, const Target& target) {
  if (op->is(ops::matmul)) return lowering::separate_transposes(op);
  if (op->is(ops::conv_transpose)) return lowering::separate_cropping(op);
  if (op->is(ops::avg_pool) && !op->flag("exclude_padding_from_average")) return lowering::separate_average_padding(op);
  if (op->is(ops::non_zero)) return transposed(legal(non_zero_by_axis.all({op["x"]}), target)[0], {1, 0});
  if (op->is(ops::while_loop)) return legal(lowering::while_as_for(op), target);
  if (op->is(ops::resize)) return lowering::resize_every_axis(op);  // no `axes` before opset 18
  if (op->is(ops::reverse_sequence)) return legal(op.rebuild({{"lengths", ops::maximum(op["lengths"], 1)}}), target);
  return {};
}

}  // namespace

Exprs lower(Rewriter& op, const Target& target) {
  Exprs results = lower_by_kind(op, target);
  return results.empty() ? in_wider_type(op, target) : results;
}

}  // namespace graphmill::to_onnx
