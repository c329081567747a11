#include "lower/non_negative.h"

#include "ops/arithmetic.h"
#include "ops/math.h"

namespace graphmill::lowering {
namespace {

bool is_non_negative_constant(const Value* value) {
  return value->constant() && value->constant()->statistics().min >= 0;
}

/// A cast to a float keeps the sign.
const Op* producer_before_float_casts(const Value& value) {
  const Op* op = value.producer();
  while (op && op->is(ops::cast) && is_float(op->result().dtype())) op = op->operand(0)->producer();
  return op;
}

}  // namespace

bool is_non_negative(const Value& value) {
  const auto is_size = [](const Dim& element) { return surely_at_most(0, element); };
  if (value.has_symbolic_elements() && std::ranges::all_of(value.elements(), is_size)) return true;
  if (is_unsigned(value.dtype()) || is_non_negative_constant(&value)) return true;
  const Op* op = producer_before_float_casts(value);
  if (op && op->is(ops::maximum)) return std::ranges::any_of(op->operands(), is_non_negative_constant);
  return op && op->is(ops::abs) && is_float(op->dtype());
}

bool is_magnitude(const Value& value) {
  const Op* op = producer_before_float_casts(value);
  return op && op->is(ops::abs);
}

}  // namespace graphmill::lowering
