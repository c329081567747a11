#include "passes/fuse/spellings.h"

namespace graphmill::passes {
std::string product_of(std::string_view a, std::string_view b, std::string_view c) {
  return fmt::format("(mul(mul({0}, {1}), {2}) | mul(mul({0}, {2}), {1}) | mul(mul({1}, {2}), {0}))", a, b, c);
}

std::string divided(std::string_view x, double divisor) {
  return fmt::format("(real_div({0}, {1}) | mul({0}, {2}))", x, divisor, 1 / divisor);
}

std::string product_over(std::string_view x, std::string_view factor, double divisor) {
  return fmt::format("({} | mul({}, {}) | mul({}, {}))", divided(fmt::format("mul({}, {})", x, factor), divisor),
                     divided(x, divisor), factor, x, divided(factor, divisor));
}

std::string square_of(std::string_view x) { return fmt::format("(square({0}) | pow({0}, 2) | mul({0}, {0}))", x); }

std::string inverse_deviation(std::string_view variance) {
  return fmt::format("(rsqrt({0}) | inverse(sqrt({0})) | real_div(1, sqrt({0})) | pow({0}, -0.5))",
                     fmt::format("add({}, $epsilon)", variance));
}

std::string over_deviation(std::string_view x, std::string_view variance) {
  return fmt::format("(real_div({0}, sqrt({1}) | pow({1}, 0.5)) | mul({0}, {2}))", x,
                     fmt::format("add({}, $epsilon)", variance), inverse_deviation(variance));
}

Ints kept_axes(const Op& reduction) {
  Ints axes = reduction.flag("keep_dims") ? reduction.axes() : Ints();
  std::ranges::sort(axes);
  return axes;
}

}  // namespace graphmill::passes
