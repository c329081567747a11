#include "ir/attribute.h"

#include <array>
#include <cmath>

#include "support/text.h"

namespace graphmill {
namespace {

/// Never spelled like an integer.
template <class Real>
std::string format_real(Real value) {
  std::string text = fmt::format("{}", value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string bracketed(const Texts& items) { return fmt::format("[{}]", fmt::join(items, ", ")); }

}  // namespace

Attribute::Attribute(float value) : value_(parse_real(fmt::format("{}", value)).value_or(value)) {}

Attribute Attribute::as_kind_of(const Attribute& example) const {
  if (value_.index() == example.value_.index()) return *this;
  if (const auto* integer = get_if<int64_t>()) {
    if (example.get_if<double>()) return static_cast<double>(*integer);
    if (example.get_if<bool>() && (*integer == 0 || *integer == 1)) return *integer == 1;
  }
  if (const auto* real = get_if<double>(); real && example.get_if<int64_t>()) {
    if (std::trunc(*real) == *real && std::abs(*real) < 0x1p53) return static_cast<int64_t>(*real);
  }
  if (const auto* integers = get_if<Ints>()) {
    if (example.get_if<Reals>()) return Reals(integers->begin(), integers->end());
    if (example.get_if<Texts>() && integers->empty()) return Texts();
  }
  constexpr std::array kinds{"true or false",      "an integer",        "a number",          "a string",
                             "a list of integers", "a list of numbers", "a list of strings", "a tensor"};
  fail("must be {}, not {}", kinds[example.value_.index()], *this);
}

const Attribute* find_attribute(const Attributes& attributes, std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &NamedAttribute::name);
  return found == attributes.end() ? nullptr : &found->value;
}

Attributes updated(Attributes attributes, const Attributes& changes) {
  for (const NamedAttribute& change : changes) {
    const auto found = std::ranges::find(attributes, change.name, &NamedAttribute::name);
    if (found == attributes.end()) {
      attributes.push_back(change);
    } else {
      *found = change;
    }
  }
  return attributes;
}

std::string format_elements(const Tensor& tensor) {
  if (tensor.dtype() == DType::Bool) return fmt::format("{}", tensor.data<bool>());
  return with_compute_type(tensor.dtype(), [&]<class T>(T) {
    if constexpr (std::is_floating_point_v<T>) {
      return bracketed(map(tensor.values<T>(), format_real<T>));
    } else {
      return fmt::format("{}", tensor.values<T>());
    }
  });
}

std::string format_as(const Attribute& attribute) {
  const auto format = []<class T>(const T& value) {
    if constexpr (std::is_same_v<T, double>) {
      return format_real(value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return quote(value);
    } else if constexpr (std::is_same_v<T, Reals>) {
      return bracketed(map(value, format_real<double>));
    } else if constexpr (std::is_same_v<T, Texts>) {
      return bracketed(map(value, quote));
    } else if constexpr (std::is_same_v<T, Tensor>) {
      return fmt::format("{}{} {}", value.dtype(), value.shape(), format_elements(value));
    } else {
      return fmt::format("{}", value);
    }
  };
  return std::visit(format, attribute.variant());
}

}  // namespace graphmill
