#include "ops/quantisation.h"

#include "ops/algebra.h"
#include "ops/define.h"

namespace graphmill::ops {
namespace {

bool is_single(const Type& type) { return product(type.shape()) == 1; }

Types converted_type(const Op& op, DType quantised, DType result) {
  require(is_float(op.dtype("scale")), "scale must be a float, not {}", op.type("scale"));
  require(!op.has("zero_point") || op.dtype("zero_point") == quantised, "zero_point must be {}", quantised);
  return {tensor_type(result, [&] {
    const int64_t block = op.integer("block_size");
    require(block >= 0, "block_size cannot be {}", block);
    for (const char* operand : {"scale", "zero_point"}) {
      if (!op.has(operand) || is_single(op.type(operand))) continue;
      Shape blocks = op.shape();
      blocks[op.axis()] = ceil_div(blocks[op.axis()], std::max<int64_t>(block, 1));
      expect_shape(op, operand, block > 0 ? blocks : Shape{blocks[op.axis()]});
    }
    return op.shape();
  })};
}

/// A parameter as `dtype`, ready to broadcast against `x`.
Expr spread(Rewriter& op, std::string_view operand, DType dtype) {
  if (!op[operand]) return {};
  const Expr parameter = cast_to(op[operand], dtype);
  if (is_single(parameter.type())) return reshaped(parameter, {});
  if (op->integer("block_size") == 0) return along(parameter, op->axis(), op->rank());
  return sliced(repeated(parameter, op->axis(), op->integer("block_size")), op->axis(), 0, op->shape()[op->axis()]);
}

Expr quantize_formula(Rewriter& op) {
  const DType target = op->result().dtype();
  const Expr steps = op["x"] / spread(op, "scale", op->dtype());
  // Small floats cannot count to the end of a 16-bit range.
  const DType wide = op->dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  const Expr shifted =
      affine(cast_to(is_float(target) ? steps : round(steps), wide), {}, spread(op, "zero_point", wide));
  return cast({shifted}, {{"dtype", target}, {"saturate", op->flag("saturate") || !is_float(target)}});
}

Expr dequantize_formula(Rewriter& op) {
  const DType wide = holds_all_of(op->dtype("scale"), op->dtype()) ? op->dtype("scale") : DType::Float32;
  const Expr x = cast_to(op["x"], wide);
  return cast_to((op["zero_point"] ? x - spread(op, "zero_point", wide) : x) * spread(op, "scale", wide),
                 op->dtype("scale"));
}

}  // namespace

const OpDef quantize{
    .name = "quantize",
    .operands = {data("x"), any("scale"), maybe(any("zero_point"))},
    .attributes = {required("dtype", ""), {"axis", 1}, {"block_size", 0}, {"saturate", true}},
    .accepts = Accepts::Floats,
    .infer =
        [](const Op& op) { return converted_type(op, parse_dtype(op.text("dtype")), parse_dtype(op.text("dtype"))); },
    .decompose = quantize_formula,
};

const OpDef dequantize{
    .name = "dequantize",
    .operands = {data("x"), any("scale"), maybe(any("zero_point"))},
    .attributes = {{"axis", 1}, {"block_size", 0}},
    .accepts = Accepts::Numbers,
    .infer = [](const Op& op) { return converted_type(op, op.dtype(), op.dtype("scale")); },
    .decompose = dequantize_formula,
    .decompresses = true,
};

void add_quantisation_ops(OpTable& table) { table.add("quantisation", {quantize, dequantize}); }

}  // namespace graphmill::ops
