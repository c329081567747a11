#pragma once

#include <concepts>
#include <variant>
#include <vector>

#include "ir/op.h"

namespace graphmill {

class Builder;

/// A value with the Builder that is working on it, so that `ops::sigmoid(x) * x` knows where to build. It is empty
/// where an optional operand is absent.
class Expr {
 public:
  Expr() = default;

  explicit operator bool() const { return value_ != nullptr; }
  Value* get() const { return value_; }
  Value& operator*() const;
  Value* operator->() const { return &**this; }
  Builder& builder() const;

  const Type& type() const { return (**this).type(); }
  DType dtype() const { return type().dtype(); }
  const Shape& shape() const { return type().shape(); }
  int64_t rank() const { return type().rank(); }
  /// A negative axis counts from the end.
  const Dim& dim(int64_t axis) const { return type().dim(axis); }
  /// The op that makes it, if that is a `def`.
  Op* made_by(const OpDef& def) const;

 private:
  friend Builder;
  Expr(Builder* builder, Value* value) : builder_(builder), value_(value) {}

  Builder* builder_ = nullptr;
  Value* value_ = nullptr;
};

/// The results of an op, or what replaces them. A function that returns none declines.
class Exprs : public std::vector<Expr> {
 public:
  using vector::vector;
  Exprs(const Expr& only) : vector(only ? 1 : 0, only) {}
  Exprs(vector<Expr> all) : vector(std::move(all)) {}

  Values values() const;
};

/// What a Builder takes for an operand: a value, nothing (`{}`), or a literal. A number takes the element type that
/// the op expects there.
class Operand {
 public:
  Operand() = default;
  Operand(const Expr& expr) : content_(expr) {}
  Operand(Value* value) : content_(value) {}
  Operand(const Constant& constant) : content_(constant) {}
  Operand(const Tensor& tensor) : content_(Constant(tensor)) {}
  Operand(const Ints& integers) : content_(Tensor::vector(integers)) {}
  Operand(double number) : content_(Tensor::scalar(number)) {}
  template <std::integral T>
  Operand(T number) : content_(Tensor::scalar<std::conditional_t<std::is_same_v<T, bool>, bool, int64_t>>(number)) {}

  const Expr* expr() const { return std::get_if<Expr>(&content_); }

 private:
  friend Builder;
  std::variant<Value*, Expr, Constant, Tensor> content_;  // a Tensor is a literal whose type is still open
};

class Operands : public std::vector<Operand> {
 public:
  using vector::vector;
  Operands(const std::vector<Expr>& all) : vector(all.begin(), all.end()) {}
  Operands(const Values& all) : vector(all.begin(), all.end()) {}
};

}  // namespace graphmill
