#include "ops/define.h"

namespace graphmill::ops {
namespace {

bool has_ranked(const Op& op, std::string_view operand) { return op.has(operand) && op.type(operand).has_rank(); }

}  // namespace

AttributeSpec required(std::string_view name, Attribute example) { return {name, std::move(example), true}; }

AttributeSpec choice(std::string_view name, Texts choices) { return {name, choices[0], false, std::move(choices)}; }

Type tensor_type(DType dtype, const std::function<Shape()>& rule) {
  try {
    return {dtype, rule()};
  } catch (const NotKnown&) {
    return Type::unranked(dtype);
  }
}

OpDef::TypeRule shaped(ShapeRule rule) {
  return [rule = std::move(rule)](const Op& op) { return Types{tensor_type(op.dtype(), [&] { return rule(op); })}; };
}

OpDef::TypeRule shaped(DType dtype, ShapeRule rule) {
  return [dtype, rule = std::move(rule)](const Op& op) { return Types{tensor_type(dtype, [&] { return rule(op); })}; };
}

Types same_type(const Op& op) { return {op.type()}; }

Shape broadcast_shape(const Op& op) {
  Shape shape = op.shape();
  for (std::size_t i = 1; i < op.operand_count(); ++i) {
    if (op.operand(i)) shape = broadcast(shape, op.operand(i)->shape());
  }
  return shape;
}

void expect_rank(const Op& op, std::string_view operand, int64_t rank) {
  if (!has_ranked(op, operand)) return;
  require(op.rank(operand) == rank, "{} must have rank {}, not shape {}", operand, rank, op.shape(operand));
}

void expect_shape(const Op& op, std::string_view operand, const Shape& shape) {
  if (!has_ranked(op, operand)) return;
  require(may_equal(op.shape(operand), shape), "{} must have shape {}, not {}", operand, shape, op.shape(operand));
}

void expect_single(const Op& op, std::string_view operand) {
  if (!has_ranked(op, operand)) return;
  require(!surely_differ(product(op.shape(operand)), 1), "{} must be one value, not {}", operand, op.type(operand));
}

Tensor widened(const Op& op, std::string_view operand) {
  return with_compute_type(op.dtype(operand), [&]<class T>(T) { return op.tensor(operand).cast(dtype_of<T>()); });
}

}  // namespace graphmill::ops
