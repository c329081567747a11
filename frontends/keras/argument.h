#pragma once

#include <memory>
#include <optional>

#include "formats/json/node.h"
#include "ir/builder.h"

namespace graphmill::from_keras {

/// A result of a call of a layer, as a configuration names it.
struct Reference {
  std::string layer;
  int64_t call = 0;
  int64_t result = 0;
  Type type;  // only Keras 3 says
};

/// A Python value that a layer is given: a tensor, a number or a string, a list or a dictionary of such, or None.
struct Argument {
  enum class Kind : std::uint8_t { None, Tensor, Scalar, List, Dictionary, Ellipsis };
  enum class Dialect : std::uint8_t { Settings, Keras2Call, Keras3Call };

  Argument() = default;
  Argument(const Expr& tensor, const Expr& tensor_mask = {});
  static Argument list(std::vector<Argument> items);
  static Argument parse(const JsonNode& json, Dialect dialect = Dialect::Settings);

  explicit operator bool() const { return kind != Kind::None; }
  /// Only a dictionary has members.
  const Argument& operator[](std::string_view member) const;
  /// A list's items, or else this alone, or nothing for None.
  std::vector<Argument> one_or_more() const;
  /// The first of those, which must be there.
  const Argument& first() const;
  /// The tensors in it, in Keras's order: a dictionary's go by their keys.
  std::vector<const Argument*> tensors() const;

  const std::string& text() const { return scalar().text(); }
  bool flag() const { return *this && (scalar().kind() == JsonNode::Kind::Bool ? scalar().boolean() : real() != 0); }
  int64_t integer() const;
  double real() const { return scalar().real(); }
  // With what None stands for.
  std::string text(const std::string& fallback) const { return *this ? text() : fallback; }
  bool flag(bool fallback) const { return *this ? flag() : fallback; }
  int64_t integer(int64_t fallback) const { return *this ? integer() : fallback; }
  double real(double fallback) const { return *this ? real() : fallback; }
  /// The integers in it, at any depth.
  Ints ints() const;
  /// `count` of them, or a single one that stands for all.
  Ints ints(int64_t count, int64_t fallback) const;
  /// None stands for an unknown size.
  Shape shape() const;

  /// A tensor, or what numpy would make of it. Plain numbers become bool, int32 or float32.
  Expr tensor(Builder& builder) const;
  /// Whether it is plain numbers, which take the element type of the tensors that they meet.
  bool is_weak() const { return !dtype && tensors().empty(); }
  Expr mask() const { return shared_mask ? *shared_mask : Expr(); }

  Kind kind = Kind::None;
  std::string key;  // in the dictionary that holds it
  std::optional<JsonNode> json;
  std::vector<Argument> items;
  std::optional<DType> dtype;  // of an array
  std::optional<Reference> source;
  Expr value;
  /// Keras keeps a mask on the tensor, so all readers of the tensor see it change.
  std::shared_ptr<Expr> shared_mask;

 private:
  const JsonNode& scalar() const;
};

/// From Keras's name of an element type.
DType dtype_named(const std::string& name);

}  // namespace graphmill::from_keras
