#pragma once

#include <optional>
#include <string>

#include "frontends/tensorflow/item.h"

namespace graphmill::from_tensorflow {

/// The functions that a node may call. TensorFlow gives their names, and TFLite their numbers.
class Callees {
 public:
  virtual ~Callees() = default;
  virtual Items call(const Attribute& function, const Items& arguments) = 0;
  /// For each argument, whether the result in its place is that argument, unchanged.
  virtual std::vector<bool> invariants(const Attribute& function) = 0;
};

/// An op of TensorFlow or TFLite while it is imported. An error thrown meanwhile gets its place put before it.
struct Node {
  /// Each refuses an operand that is absent, or is of another kind.
  const Item& item(std::size_t position) const;
  Expr input(std::size_t position) const;
  /// Empty if it is absent.
  Expr optional_input(std::size_t position) const;
  /// As Python slices them.
  Exprs inputs(int64_t begin = 0, int64_t end = INT64_MAX) const;
  /// An operand that must be constant.
  Tensor constant(std::size_t position) const;
  Ints constant_ints(std::size_t position) const { return constant(position).values<int64_t>(); }
  int64_t constant_integer(std::size_t position) const { return constant(position).item<int64_t>(); }
  /// An integer operand of any type and rank, as an int64 vector.
  Expr index_vector(std::size_t position) const;

  // Attributes. A file may leave out those that have their default. Each refuses one of another kind.
  bool has(std::string_view name) const { return find_attribute(attributes, name) != nullptr; }
  const Attribute& attribute(std::string_view name) const;
  Attribute attribute(std::string_view name, const Attribute& fallback) const;
  bool flag(std::string_view name, bool fallback = false) const { return attribute(name, fallback).get<bool>(); }
  int64_t integer(std::string_view name, int64_t fallback = 0) const {
    return attribute(name, fallback).get<int64_t>();
  }
  double real(std::string_view name, double fallback = 0) const { return attribute(name, fallback).get<double>(); }
  std::string text(std::string_view name, const char* fallback = "") const {
    return attribute(name, fallback).get<std::string>();
  }
  Ints ints(std::string_view name) const { return attribute(name, Ints()).get<Ints>(); }
  DType dtype(std::string_view name, DType fallback) const;
  /// A number of results or parts.
  int64_t count(std::string_view name) const;

  Builder* builder;
  Callees* callees;
  std::string type;  // "Conv2D"
  Items operands;
  Attributes attributes;
};

}  // namespace graphmill::from_tensorflow
