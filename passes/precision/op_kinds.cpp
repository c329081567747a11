#include "passes/precision/op_kinds.h"

#include "ir/fold.h"
#include "ops/arithmetic.h"
#include "ops/coreml.h"
#include "ops/einsum.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/logic.h"
#include "ops/math.h"
#include "ops/quantisation.h"
#include "ops/recurrent.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "ops/window.h"

namespace graphmill::precision {
namespace {

/// Positions times frequencies, say: it sums nothing.
bool is_outer_product(const Op& op) {
  return op.is(ops::matmul) && op.type().has_rank() && op.rank() > 1 &&
         op.type().dim(op.flag("transpose_x") ? -2 : -1) == 1;
}

}  // namespace

bool is_any_of(const Op& op, std::initializer_list<std::reference_wrapper<const OpDef>> defs) {
  return std::ranges::any_of(defs, [&](const OpDef& def) { return op.is(def); });
}

bool is_layer(const Op& op) {
  if (is_any_of(op, {ops::matmul, ops::einsum})) {
    const auto is_matrix = [](const Value* operand) { return is_stored(*operand) && operand->rank() > 1; };
    return std::ranges::any_of(op.operands(), is_matrix) && !is_outer_product(op);
  }
  return is_any_of(op, {ops::conv, ops::conv_transpose, ops::linear, ops::rnn, ops::gru, ops::lstm, ops::coreml::rnn,
                        ops::coreml::gru, ops::coreml::lstm});
}

bool never_rounds(const Op& op) {
  return op.def().moves_data || is_any_of(op, {ops::pad, ops::equal, ops::not_equal, ops::less, ops::less_equal,
                                               ops::greater, ops::greater_equal, ops::is_nan, ops::is_inf,
                                               ops::reduce_argmax, ops::reduce_argmin, ops::topk, ops::non_zero});
}

bool takes_any_type(const Op& op) { return is_any_of(op, {ops::cast, ops::shape}); }

bool sets_precision(const Op& op, std::size_t operand) {
  return op.def().spec_at(operand).role == OperandSpec::Role::Data || op.def().decompresses ||
         is_any_of(op, {ops::quantize, ops::scaled_dot_product_attention});
}

bool is_shifted_exponential(const Op& op) {
  const Op* shift = op.is(ops::exp) ? op.operand(0)->producer() : nullptr;
  const Op* peak = shift && shift->is(ops::sub) ? shift->operand(1)->producer() : nullptr;
  return peak && peak->is(ops::reduce_max) && peak->operand(0) == shift->operand(0) && peak->flag("keep_dims");
}

Values float_operands(const Op& op) {
  Values operands = op.operands();
  std::erase_if(operands,
                [](const Value* value) { return !value || value->type().is_unknown() || !is_float(value->dtype()); });
  return operands;
}

}  // namespace graphmill::precision
