#include "ir/dim.h"

#include <random>

#include "unit/testing.h"

namespace graphmill {
namespace {

Dim symbol(const char* name, int64_t least = 0, int64_t most = largest_dim) { return Dim(Symbol{name, least, most}); }

/// An expression, with what plain arithmetic gives for it at a = 7 and b = 3.
std::pair<Dim, int64_t> random_expression(std::mt19937& random, int depth) {
  const int64_t number = static_cast<int64_t>(random() % 13) - 4;
  const int64_t divisor = 1 + static_cast<int64_t>(random() % 6);
  const auto kind = random() % (depth == 0 ? 3 : 9);
  if (kind == 0) return {symbol("a", 1, 20), 7};
  if (kind == 1) return {symbol("b", 0, 5), 3};
  if (kind == 2) return {number, number};
  const auto [x, x_value] = random_expression(random, depth - 1);
  const auto [y, y_value] = random_expression(random, depth - 1);
  switch (kind) {
    case 3: return {x + y, x_value + y_value};
    case 4: return {x - y, x_value - y_value};
    case 5: return {x * y, x_value * y_value};
    case 6: return {min(x, y), std::min(x_value, y_value)};
    case 7: return {max(x, y), std::max(x_value, y_value)};
    default: return {x / divisor, static_cast<int64_t>(std::floor(static_cast<double>(x_value) / divisor))};
  }
}

}  // namespace

TEST_CASE("simplifying a size keeps its value and its bounds") {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 2000; ++trial) {
    const auto [dim, value] = random_expression(random, 3);
    if (dim.is_unknown()) continue;
    CAPTURE(format_as(dim));
    REQUIRE(dim.substitute([](const Symbol& which) { return which.name == "a" ? 7 : 3; }).value() == value);
    REQUIRE((dim.bounds().min <= value && value <= dim.bounds().max));
  }
}

TEST_CASE("sizes have one spelling") {
  const Dim past = symbol("past");
  const Dim sequence = symbol("sequence");
  CHECK(past + sequence == sequence + past);
  CHECK((past + sequence) * 32 / (past + sequence) == 32);
  CHECK(format_as(((past + 1) / 2 + 1) / 2) == "((past + 3) / 4)");
  CHECK(min(symbol("n", 1, 128), 512) == symbol("n", 1, 128));
  CHECK(Dim::unknown() != Dim::unknown());
  CHECK((Dim(INT64_MAX) + 1).is_unknown());
}

TEST_CASE("broadcasting two symbols does not make them equal") {
  const Dim a = symbol("a");
  const Dim b = symbol("b");
  const Dim both = broadcast(a, b);
  CHECK(both != a);
  CHECK(both != b);
  CHECK(broadcast(both, a) == both);
  CHECK(both.substitute([](const Symbol& which) { return which.name == "a" ? 1 : 0; }) == 0);
  CHECK(broadcast(a, 5) == 5);
  CHECK_THROWS_WITH(broadcast(Dim(2), Dim(3)), ContainsSubstring("do not broadcast"));
}

}  // namespace graphmill
