#include "verify/measures.h"

#include <cmath>

#include "tensor/strided.h"

namespace graphmill::measures {
namespace {

using Line = std::vector<double>;

/// The mean of `measure(actual line, expected line, number)`, over the lines for which that is not nothing.
template <class Measure>
Mean over_lines(const Tensor& actual, const Tensor& expected, int64_t axis, const Measure& measure) {
  const AxisSplit lines(expected.shape(), axis);
  const Tensor got = actual.cast(DType::Float32);
  const Tensor want = expected.cast(DType::Float32);
  Mean mean;
  if (expected.size() == 0) return mean;
  lines.for_each_line([&](int64_t outer, int64_t inner) {
    const auto line = [&](const Tensor& x) {
      return strided_copy(x, {lines.length}, {lines.inner}, lines.offset(outer, 0, inner)).values<double>();
    };
    if (const std::optional<double> value = measure(line(got), line(want), outer * lines.inner + inner))
      mean = {mean.sum + *value, mean.count + 1};
  });
  return mean;
}

bool sums_to_one(const Line& line) {
  return std::ranges::min(line) >= 0 && std::abs(std::accumulate(line.begin(), line.end(), -1.0)) < 0.01;
}

Line log_probabilities(Line line, bool are_probabilities) {
  constexpr double least_float16 = 0x1p-24;
  for (double& score : line) score = are_probabilities ? std::log(std::max(score, least_float16)) : score;
  const double peak = std::ranges::max(line);
  double total = 0;
  for (const double score : line) total += std::exp(score - peak);
  for (const double shift = peak + std::log(total); double& score : line) score -= shift;
  return line;
}

}  // namespace

double cosine(const Tensor& actual, const Tensor& expected) {
  const Line got = actual.values<double>();
  const Line want = expected.values<double>();
  const auto dot = [&](const Line& a, const Line& b) {
    double sum = 0;
    for (std::size_t i = 0; i < a.size(); ++i) sum += std::isfinite(want[i]) ? a[i] * b[i] : 0;
    return sum;
  };
  const double lengths = std::sqrt(dot(got, got) * dot(want, want));
  return lengths > 0 ? dot(got, want) / lengths : static_cast<double>(dot(got, got) == dot(want, want));
}

Mean top_k(const Tensor& actual, const Tensor& expected, int64_t axis, int64_t k) {
  return over_lines(actual, expected, axis, [k](const Line& got, const Line& want, int64_t) {
    // Of equal scores the first wins, or a model that gives all classes the same would always agree.
    const auto own = got.begin() + (std::ranges::max_element(want) - want.begin());
    const int64_t ahead = std::count_if(got.begin(), own, [&](double score) { return score >= *own; }) +
                          std::count_if(own, got.end(), [&](double score) { return score > *own; });
    return ahead < k ? 1.0 : 0.0;
  });
}

Mean divergence(const Tensor& actual, const Tensor& expected, int64_t axis) {
  return over_lines(actual, expected, axis, [](const Line& got, const Line& want, int64_t) {
    const Line p = log_probabilities(want, sums_to_one(want));
    const Line q = log_probabilities(got, sums_to_one(want));
    double sum = 0;
    for (std::size_t i = 0; i < p.size(); ++i) sum += std::isinf(p[i]) ? 0 : std::exp(p[i]) * (p[i] - q[i]);
    return sum;
  });
}

Mean extra_surprise(const Tensor& actual, const Tensor& expected, const Tensor& tokens) {
  const Ints ids = tokens.values<int64_t>();
  const auto surprise = [&](const Line& got, const Line& want, int64_t position) -> std::optional<double> {
    if ((position + 1) % tokens.shape().back() == 0) return std::nullopt;
    const int64_t next = ids[position + 1];
    require(next >= 0 && next < std::ssize(want), "the token {} is none of the {} classes", next, want.size());
    return log_probabilities(want, sums_to_one(want))[next] - log_probabilities(got, sums_to_one(want))[next];
  };
  return over_lines(actual, expected, expected.rank() - 1, surprise);
}

}  // namespace graphmill::measures
