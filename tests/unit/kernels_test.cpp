#include <cmath>

#include "tensor/product.h"
#include "tensor/vector_math.h"
#include "unit/testing.h"

namespace graphmill {
namespace {

/// Small integers, whose products and sums are exact in any order.
std::vector<float> whole_numbers(int64_t count, std::mt19937& generator) {
  return map(iota(0, count), [&](int64_t) { return static_cast<float>(generator() % 9) - 4; });
}

TEST_CASE("a product is right at the edges of its bands and tiles") {
  std::mt19937 generator(1);  // NOLINT(bugprone-random-generator-seed)
  for (const Product& product : {Product{1, 1, 1}, Product{5, 9, 0}, Product{7, 113, 3, true}, Product{13, 17, 257},
                                 Product{200, 7, 400, true}, Product{1, 230, 30}}) {
    const auto [rows, columns, depth, accumulates] = product;
    const std::vector<float> left = whole_numbers(rows * depth, generator);
    const std::vector<float> right = whole_numbers(depth * columns, generator);
    for (const bool is_turned : {false, true}) {
      const MatrixView a = is_turned ? MatrixView{left.data(), rows}.transposed() : MatrixView{left.data(), depth};
      const MatrixView b = is_turned ? MatrixView{right.data(), depth}.transposed() : MatrixView{right.data(), columns};
      std::vector<float> actual(rows * columns, 1);
      std::vector<float> expected(rows * columns, accumulates ? 1 : 0);
      product(a, b, actual.data(), columns);
      for (int64_t i = 0; i < rows * columns; ++i) {
        for (int64_t k = 0; k < depth; ++k) expected[i] += *a.from(i / columns, k).data * *b.from(k, i % columns).data;
      }
      CHECK(actual == expected);
    }
  }
}

TEST_CASE("the vector erf is within a few units of the standard one") {
  std::vector<float> in{0, 1e-30F, -1e-5F, 50, INFINITY, -INFINITY, NAN};
  for (int i = -5000; i < 5000; ++i) in.push_back(static_cast<float>(i) / 997);
  std::vector<float> out(in.size());
  erf_of(in.data(), out.data(), in.size());
  CHECK(std::ranges::equal(in, out, [](double x, double y) {
    return std::isnan(x) ? std::isnan(y) : std::abs(y - std::erf(x)) <= 5e-7 * std::abs(std::erf(x));
  }));
}

TEST_CASE("the vector softmax keeps masks and NaNs") {
  const auto softmax = [](std::vector<float> line) {
    softmax_of(line.data(), line.data(), line.size());
    return line;
  };
  CHECK(softmax({1000, -INFINITY, 1000, -3e38F}) == std::vector<float>{0.5, 0, 0.5, 0});
  CHECK(std::isnan(softmax({1, 2, 3, 4, 5, 6, 7, 8, NAN})[0]));
  CHECK(std::isnan(softmax({-INFINITY, -INFINITY})[0]));
  const std::vector<float> halving =
      softmax(map(iota(0, 21), [](int64_t i) { return -std::log(static_cast<float>(1 << i)); }));
  for (int i = 0; i < 21; ++i) CHECK(std::abs(std::ldexp(halving[i], i + 1) - 1) < 3e-6);
}

}  // namespace
}  // namespace graphmill
