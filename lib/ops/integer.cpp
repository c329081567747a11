#include "ops/integer.h"

#include <bit>

#include "ops/algebra.h"
#include "ops/define.h"
#include "ops/linear.h"
#include "ops/quantisation.h"
#include "ops/reduction.h"

namespace graphmill::ops {
namespace {

constexpr int64_t byte_range = 255;

Types dynamic_types(const Op& op) {
  return {op.type().with_dtype(DType::UInt8), Type::scalar(op.dtype()), Type::scalar(DType::UInt8)};
}

Exprs quantize_to_range(Rewriter& op) {
  const Expr low = minimum(reduce_min(op["x"]), 0);
  const Expr span = maximum(reduce_max(op["x"]), 0) - low;
  const Expr scale = select(span > 0, span / byte_range, 1);
  const Expr zero_point = cast_to(round(clip(-low / scale, 0, byte_range)), DType::UInt8);
  return {quantize({op["x"], scale, zero_point}, {{"dtype", DType::UInt8}}), scale, zero_point};
}

Shape product_shape(const Op& op) {
  for (const char* operand : {"x", "y"})
    require(bit_width(op.dtype(operand)) <= 8, "{} must have 8 bits, not be {}", operand, op.type(operand));
  Program scratch;
  const auto stand_in = [&](const char* name) { return &scratch.add_input(name, {DType::Int32, op.shape(name)}); };
  return Builder(scratch).build(matmul, {stand_in("x"), stand_in("y")}).shape();
}

bool is_read_only_as_floats(const Value& value) {
  const auto casts_to_float = [](const Op* user) { return user->is(cast) && is_float(user->result().dtype()); };
  return value.is_used() && !value.is_block_output() && std::ranges::all_of(value.users(), casts_to_float);
}

Expr matmul_in_floats(Rewriter& op) {
  const Expr x = centred(op["x"], op["x_zero_point"], -2);
  const Expr y = centred(op["y"], op["y_zero_point"], -1);
  if (is_read_only_as_floats(op->result())) return cast_to(matmul(x, y), DType::Int32);
  return exactly([&](const Expr& part) { return matmul(part, y); }, x, x.dim(-1));
}

}  // namespace

Expr centred(const Expr& x, const Expr& zero_point, int64_t axis) {
  if (zero_point && zero_point.rank() > 1) return centred(x, {}, axis) - cast_to(zero_point, DType::Float32);
  const Expr ones = full(x.builder(), zero_point ? zero_point.shape() : Shape(), 1, DType::Float32);
  return dequantize({x, ones, zero_point}, {{"axis", axis}});
}

Expr exactly(const std::function<Expr(const Expr&)>& product, const Expr& x, const Dim& depth) {
  // float32 counts to 2^24, so `x` goes in digits that keep every sum below that. A deeper sum could overflow int32.
  constexpr double deepest = 1 << 15;
  const auto largest_sum = static_cast<std::uint64_t>(std::clamp(depth.bounds().max, 1.0, deepest) * byte_range);
  const auto base = static_cast<int64_t>(std::bit_floor((1U << 24) / largest_sum));
  Expr total;
  Expr rest = x;
  for (int64_t unit = 1; rest; unit *= base) {
    const Expr higher = unit * base < byte_range ? floor_div(rest, base) : Expr();
    const Expr part = cast_to(product(higher ? rest - higher * base : rest), DType::Int32);
    total = total ? total + part * unit : part;
    rest = higher;
  }
  return total;
}

const OpDef dynamic_quantize{
    .name = "dynamic_quantize",
    .operands = {data("x")},
    .accepts = Accepts::Floats,
    .infer = dynamic_types,
    .decompose = quantize_to_range,
    .result_count = 3,
};

const OpDef integer_matmul{
    .name = "integer_matmul",
    .operands = {indices("x"), indices("y"), maybe(indices("x_zero_point")), maybe(indices("y_zero_point"))},
    .infer = shaped(DType::Int32, product_shape),
    .decompose = matmul_in_floats,
};

void add_integer_ops(OpTable& table) { table.add("integer", {dynamic_quantize, integer_matmul}); }

}  // namespace graphmill::ops
