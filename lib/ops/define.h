#pragma once

#include <functional>

#include "ir/rewriter.h"

// The vocabulary in which ops are defined.
namespace graphmill::ops {

constexpr OperandSpec data(std::string_view name) { return {name, OperandSpec::Role::Data}; }
constexpr OperandSpec indices(std::string_view name) { return {name, OperandSpec::Role::Index}; }
constexpr OperandSpec mask(std::string_view name) { return {name, OperandSpec::Role::Mask}; }
constexpr OperandSpec list(std::string_view name) { return {name, OperandSpec::Role::List}; }
constexpr OperandSpec any(std::string_view name) { return {name, OperandSpec::Role::Any}; }
constexpr OperandSpec maybe(OperandSpec spec) { return {spec.name, spec.role, OperandSpec::Count::Optional}; }
constexpr OperandSpec many(OperandSpec spec) { return {spec.name, spec.role, OperandSpec::Count::Many}; }

/// An attribute without a default; `example` gives its kind.
AttributeSpec required(std::string_view name, Attribute example);
/// The first of the choices is the default.
AttributeSpec choice(std::string_view name, Texts choices);

/// A tensor of the shape that `rule` gives, or of unknown rank if that throws NotKnown.
Type tensor_type(DType dtype, const std::function<Shape()>& rule);

/// Type rules for one tensor, whose element type is that of the first operand unless it is given.
using ShapeRule = std::function<Shape(const Op&)>;
OpDef::TypeRule shaped(ShapeRule rule);
OpDef::TypeRule shaped(DType dtype, ShapeRule rule);

/// The type of the first operand.
Types same_type(const Op& op);
/// The shape that all the operands broadcast to.
Shape broadcast_shape(const Op& op);

/// These refuse an operand that is sure not to fit, and pass one that is absent.
void expect_rank(const Op& op, std::string_view operand, int64_t rank);
void expect_shape(const Op& op, std::string_view operand, const Shape& shape);
void expect_single(const Op& op, std::string_view operand);

/// In a kernel: the shape of a result.
inline Ints result_shape(const Op& op, std::size_t result = 0) { return fixed(op.result(result).shape()); }

/// In a kernel: an operand in the type that its arithmetic is done in.
Tensor widened(const Op& op, std::string_view operand = {});

}  // namespace graphmill::ops
