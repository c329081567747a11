#include "passes/compress/budget.h"

#include <cmath>

#include "support/text.h"
#include "tensor/strided.h"
#include "unit/testing.h"

namespace graphmill::compression {
namespace {

using Lists = std::vector<std::vector<Candidate>>;

Candidate total_of(const Lists& lists, const Ints& chosen) {
  Candidate total{};
  for (std::size_t i = 0; i < lists.size(); ++i)
    total = {total.bytes + lists[i][chosen[i]].bytes, total.loss + lists[i][chosen[i]].loss};
  return total;
}

double least_loss_within(const Lists& lists, int64_t bytes) {
  double least = HUGE_VAL;
  Ints chosen(lists.size());
  do {
    if (const Candidate total = total_of(lists, chosen); total.bytes <= bytes) least = std::min(least, total.loss);
  } while (advance(chosen, Ints(lists.size(), std::ssize(lists[0]))));
  return least;
}

TEST_CASE("a choice fits its budget, and no choice that is one step smaller beats it") {
  std::mt19937 generator(1);  // NOLINT(bugprone-random-generator-seed)
  constexpr int64_t largest_step = 20;
  for (int64_t budget = 120; budget < 400; budget += 20) {
    Lists lists(5);
    for (auto& list : lists) {
      const auto elements = static_cast<int64_t>(1 + generator() % largest_step);
      const auto sensitivity = static_cast<double>(1 + generator() % 1000);
      for (int bits = 1; bits <= 4; ++bits) list.push_back({elements * bits, std::ldexp(sensitivity, -2 * bits)});
    }
    const Candidate found = total_of(lists, best_within(lists, budget));
    CHECK(found.bytes <= budget);
    CHECK(found.loss <= least_loss_within(lists, budget - largest_step));
  }
}

TEST_CASE("a size is read as people write it") {
  CHECK(parse_bytes("8MB") == 8'000'000);
  CHECK(parse_bytes("1.5 gb") == 1'500'000'000);
  CHECK(parse_bytes("2MiB") == 2'097'152);
  CHECK(parse_bytes("123") == 123);
  for (const char* wrong : {"", "MB", "-8MB", "0", "1,5MB", "8 bits"}) CHECK_THROWS(parse_bytes(wrong));
}

}  // namespace
}  // namespace graphmill::compression
