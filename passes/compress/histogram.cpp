#include "passes/compress/histogram.h"

#include "tensor/deferred.h"

namespace graphmill::compression {
namespace {

constexpr int code_count = 1 << 16;
constexpr int sign_bit = 0x8000;
constexpr int infinity_code = 0x7C00;

std::vector<int64_t> count_codes(const Constant& halves) {
  // A table is too large to clear for every chunk, so the chunks pass a few of them on.
  std::vector<std::vector<int64_t>> idle;
  std::mutex mutex;
  halves.for_each_chunk([&](int64_t, const Tensor& chunk) {
    std::unique_lock lock(mutex);
    if (idle.empty()) idle.emplace_back(code_count);
    std::vector<int64_t> counts = std::move(idle.back());
    idle.pop_back();
    lock.unlock();
    for (const std::uint16_t code : chunk.data<std::uint16_t>()) ++counts[code];
    lock.lock();
    idle.push_back(std::move(counts));
  });
  for (std::size_t i = 1; i < idle.size(); ++i) std::ranges::transform(idle[0], idle[i], idle[0].begin(), std::plus());
  return std::move(idle.at(0));
}

/// A power of two that takes the largest value close to the top of float16's range.
double fitting_factor(const Constant& weight) {
  constexpr int top_exponent = 14;
  constexpr int largest_float_exponent = 127;
  if (weight.dtype() == DType::Float16 || weight.statistics().largest_finite == 0) return 1;
  return std::ldexp(1, std::min(top_exponent - std::ilogb(weight.statistics().largest_finite), largest_float_exponent));
}

}  // namespace

Histogram histogram_of(const Constant& weight) {
  const double factor = fitting_factor(weight);
  const Constant scaled = factor == 1 ? weight : deferred::scaled(weight, 0, Tensor::scalar(factor));
  std::vector<int64_t> counts = count_codes(deferred::cast(scaled, DType::Float16));
  counts[0] += std::exchange(counts[sign_bit], 0);

  std::vector<std::uint16_t> codes;
  for (int rank = 0; rank < code_count; ++rank) {
    const int code = rank < sign_bit ? code_count - 1 - rank : rank - sign_bit;
    if (counts[code] == 0) continue;
    if (code % sign_bit >= infinity_code) return {};
    codes.push_back(code);
  }
  const std::vector<float> values = Tensor::vector(codes).reinterpreted(DType::Float16).values<float>();
  return map(iota(0, std::ssize(codes)),
             [&](int64_t i) { return Bin{values[i] / factor, static_cast<double>(counts[codes[i]])}; });
}

}  // namespace graphmill::compression
