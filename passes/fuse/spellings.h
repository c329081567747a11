#pragma once

#include <string>
#include <string_view>

#include "rewrite/pattern.h"

// Patterns for the ways in which exporters spell one formula. Their arguments are patterns too.
namespace graphmill::passes {

/// a * b * c, in any order and grouping.
std::string product_of(std::string_view a, std::string_view b, std::string_view c);
/// x / divisor, or x times its inverse.
std::string divided(std::string_view x, double divisor);
/// x * factor / divisor, in any order and grouping.
std::string product_over(std::string_view x, std::string_view factor, double divisor);

/// x * x
std::string square_of(std::string_view x);
/// 1 / sqrt(variance + epsilon), and `x` times that. They name the constant `epsilon`.
std::string inverse_deviation(std::string_view variance);
std::string over_deviation(std::string_view x, std::string_view variance);

/// The sorted axes of a reduction that keeps its rank, or else none.
Ints kept_axes(const Op& reduction);

}  // namespace graphmill::passes
