#include "passes/compress/feedback.h"

#include "support/parallel.h"
#include "tensor/blas.h"

namespace graphmill::compression {
namespace {

/// In place, on the lower triangle of a row-major matrix.
bool cholesky(std::vector<float>& matrix, int64_t size) {
  static auto* const potrf = blas().function<int(int, char, int, float*, int)>("LAPACKE_spotrf_work");
  require(potrf != nullptr, "OpenBLAS is missing from this installation; install graphmill again");
  constexpr int column_major = 102;
  return potrf(column_major, 'U', static_cast<int>(size), matrix.data(), static_cast<int>(size)) == 0;
}

}  // namespace

void Hessian::add(const MatrixView& columns, int64_t count) {
  constexpr int64_t strip = Product::Tile::stride;
  count_ += count;
  const auto add_strip = [&](int64_t first, int64_t width) {
    Product{size_ - first, width, count, true}(columns.from(first, 0), columns.transposed().from(0, first),
                                               &lower_[first * size_ + first], size_);
  };
  parallel_stretches(size_, add_strip, strip);
}

std::vector<float> Hessian::factor(const Ints& order) const {
  double trace = 0;
  for (const int64_t i : order) trace += lower_[i * size_ + i];
  if (!std::isfinite(trace) || trace == 0) return {};
  // Few samples show correlations that are not there, so the fewer they are, the more the diagonal counts.
  const double shrinkage = 0.1 * static_cast<double>(size_) / static_cast<double>(count_);
  const double damping = 0.01 * trace / static_cast<double>(size_);
  std::vector<float> matrix(size_ * size_);
  parallel_for(size_, [&](int64_t row) {
    for (int64_t column = 0; column <= row; ++column)
      matrix[row * size_ + column] =
          lower_[std::max(order[row], order[column]) * size_ + std::min(order[row], order[column])];
    float& diagonal = matrix[row * size_ + row];
    diagonal = static_cast<float>(diagonal * (1 + shrinkage) + damping);
  });
  if (!cholesky(matrix, size_)) return {};
  const std::vector<float> pivots = map(iota(0, size_), [&](int64_t i) { return matrix[i * size_ + i]; });
  parallel_for(size_, [&](int64_t row) {
    for (int64_t column = 0; column <= row; ++column) matrix[row * size_ + column] /= pivots[column];
  });
  return matrix;
}

void Hessian::round(const Tensor& filters, const std::function<float(int64_t, int64_t, float)>& round) && {
  // Rounding goes from the last to the first, so the strongest inputs leave the most others to make up for them.
  Ints order = iota(0, size_);
  std::ranges::stable_sort(order, std::less(),
                           [&](int64_t i) { return std::isnan(lower_[i * size_ + i]) ? 0 : lower_[i * size_ + i]; });
  std::vector<float> feedback = factor(order);
  lower_ = {};
  feedback.resize(size_ * size_);  // without a factor, each weight is rounded by itself

  const auto round_filters = [&](int64_t first, int64_t count) {
    constexpr int64_t block = 32;
    std::vector<float> corrections(size_ * count);
    std::vector<float> errors(block * count);
    for (int64_t end = size_; end > 0; end -= block) {
      const int64_t begin = std::max<int64_t>(end - block, 0);
      for (int64_t i = end - 1; i >= begin; --i) {
        float* correction = &corrections[i * count];
        float* error = &errors[(i - begin) * count];
        Product{1, count, end - 1 - i, true}(
            MatrixView{feedback.data(), size_}.transposed().from(i, std::min(i + 1, size_ - 1)), {error + count, count},
            correction, count);
        for (int64_t k = 0; k < count; ++k) {
          float& weight = filters.data<float>()[(first + k) * size_ + order[i]];
          const float rounded = round(first + k, order[i], weight + correction[k]);
          error[k] = std::exchange(weight, rounded) - rounded;
        }
      }
      Product{begin, count, end - begin, true}(MatrixView{feedback.data(), size_}.transposed().from(0, begin),
                                               {errors.data(), count}, corrections.data(), count);
    }
  };
  parallel_stretches(filters.shape()[0], round_filters, 64);
}

}  // namespace graphmill::compression
