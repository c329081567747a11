#include "backends/coreml/lowerings.h"

#include "backends/coreml/forms.h"
#include "lower/elementwise.h"
#include "lower/empty_tensors.h"
#include "lower/high_rank.h"
#include "lower/indexing.h"
#include "lower/objection.h"
#include "lower/widen.h"
#include "lower/window.h"
#include "ops/algebra.h"
#include "ops/indexing.h"

namespace graphmill::to_coreml {
namespace {

using namespace lowering;

/// Such a type cannot hold the magnitude of its lowest value.
bool is_narrow_and_signed(const Op& op) {
  return is_integer(op.dtype()) && !is_unsigned(op.dtype()) && bit_width(op.dtype()) < 32;
}

bool is_beyond_int32(const Op& op) { return !holds_all_of(DType::Int32, op.dtype()); }

Exprs in_int32(Rewriter& op) { return widen(op, DType::Int32); }

/// A cast may drop high bits. A division may not, so it has the check of overflow see to it that there are none.
Exprs bitwise_in_int32(Rewriter& op) {
  const auto narrowed = [](const Expr& x) {
    const Constant* bits = x->constant();
    object_unless(!bits || (bits->statistics().min >= INT32_MIN && bits->statistics().max <= INT32_MAX),
                  "Core ML computes with 32 bits, and a constant needs more");
    return cast_to(ops::floor_div(x, 1), DType::Int32);
  };
  return cast_to(op->def()(narrowed(op["x"]), narrowed(op["y"])), op->dtype());
}

bool has_computed_bias(const Op& op) { return !op.is_constant("bias"); }

/// Padding that depends on sizes which are not fixed.
bool pads_floats_flexibly(const Op& op) { return !has_fixed_padding(ops::window_of(op)) && is_float(op.dtype()); }

}  // namespace

void add_arithmetic_lowerings(LoweringTable& lowerings) {
  using namespace ops;
  lowerings.add_if({mod, trunc_mod, trunc_div}, is_narrow_and_signed, in_int32);
  lowerings.add({mod}, mod_by_trunc_mod);
  lowerings.add_if({trunc_div}, has_non_negative_operands, [](Rewriter& op) { return floor_div(op["x"], op["y"]); });
  lowerings.add_if({trunc_mod}, has_non_negative_operands, [](Rewriter& op) { return mod(op["x"], op["y"]); });
  lowerings.add_if({bitwise_and, bitwise_or, bitwise_xor}, is_beyond_int32, bitwise_in_int32);
  lowerings.add({is_inf}, is_inf_by_comparison);
  lowerings.add({bitcast}, integer_bitcast_as_cast);
}

void add_indexing_lowerings(LoweringTable& lowerings) {
  lowerings.add_if({ops::gather_along_axis, ops::scatter_along_axis}, std::not_fn(other_axes_agree),
                   flatten_along_axis);
  lowerings.add({ops::scatter_nd}, scatter_nd_to_list_of_places);
}

void add_window_lowerings(LoweringTable& lowerings) {
  lowerings.add_if({ops::conv, ops::conv_transpose}, has_computed_bias, separate_bias);
  lowerings.add_if({ops::conv_transpose}, std::not_fn(is_cropped_evenly), separate_cropping);
  lowerings.add_if({ops::conv, ops::max_pool}, pads_floats_flexibly, separate_padding);
  lowerings.add({ops::max_pool}, widen_integers_to_float);
  lowerings.add({ops::avg_pool}, separate_counted_padding);
}

Exprs lower_with(const LoweringTable& lowerings, Rewriter& op) {
  if (Exprs empty = empty_result_as_constant(op); !empty.empty()) return empty;
  if (has_empty_data(*op)) return drop_empty_data(op);
  if (exceeds_rank(*op, highest_rank)) return reduce_rank(op, highest_rank);
  return lowerings.lower(op);
}

}  // namespace graphmill::to_coreml
