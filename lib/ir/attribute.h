#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tensor/tensor.h"

namespace graphmill {

using Reals = std::vector<double>;
using Texts = std::vector<std::string>;

/// A setting of an op that no format supplies at run time. An element type is held as its name.
class Attribute {
 public:
  using Variant = std::variant<bool, int64_t, double, std::string, Ints, Reals, Texts, Tensor>;

  template <std::integral T>
  Attribute(T value) : value_(static_cast<std::conditional_t<std::is_same_v<T, bool>, bool, int64_t>>(value)) {}
  Attribute(double value) : value_(value) {}
  /// Keeps the shortest decimal that gives this float: 0.01, not 0.009999999776.
  Attribute(float value);
  Attribute(const char* value) : value_(std::string(value)) {}
  Attribute(std::string value) : value_(std::move(value)) {}
  Attribute(std::string_view value) : value_(std::string(value)) {}
  Attribute(DType value) : Attribute(name_of(value)) {}
  Attribute(Ints values) : value_(std::move(values)) {}
  Attribute(Reals values) : value_(std::move(values)) {}
  Attribute(Texts values) : value_(std::move(values)) {}
  Attribute(Tensor value) : value_(std::move(value)) {}

  const Variant& variant() const { return value_; }
  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&value_);
  }
  template <class T>
  const T& get() const {
    return std::get<T>(value_);
  }

  /// As the kind that `example` has: 1 serves for 1.0 or true, and [] for any list. Refuses anything else.
  Attribute as_kind_of(const Attribute& example) const;

  friend bool operator==(const Attribute& a, const Attribute& b) = default;

 private:
  Variant value_;
};

struct NamedAttribute {
  std::string name;
  Attribute value;

  friend bool operator==(const NamedAttribute& a, const NamedAttribute& b) = default;
};

using Attributes = std::vector<NamedAttribute>;

const Attribute* find_attribute(const Attributes& attributes, std::string_view name);

/// `attributes`, with `changes` put over them.
Attributes updated(Attributes attributes, const Attributes& changes);

/// As the text form writes them. Both read back exactly.
std::string format_as(const Attribute& attribute);
std::string format_elements(const Tensor& tensor);

}  // namespace graphmill
