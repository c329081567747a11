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

/// How two channels go together depends on the few samples, and making up for errors by that would harm other data.
/// How a channel's neighbouring pixels do holds for any picture. So the fewer the samples, the more each channel's own
/// block counts, and the mean of those blocks.
void Hessian::regularise() {
  const int64_t channels = size_ / taps_;
  const double doubt = 0.15 * static_cast<double>(size_ * taps_) / static_cast<double>(count_);
  for (int64_t row = 0; row < taps_; ++row) {
    for (int64_t column = 0; column <= row; ++column) {
      double sum = 0;
      for (int64_t first = 0; first < size_; first += taps_) sum += at(first + row, first + column);
      const double damping = (doubt / 3 + (row == column ? 0.01 : 0)) * sum / static_cast<double>(channels);
      for (int64_t first = 0; first < size_; first += taps_) {
        float& entry = at(first + row, first + column);
        entry = static_cast<float>(entry * (1 + doubt) + damping);
      }
    }
  }
}

std::vector<float> Hessian::factor(const Ints& order) {
  if (!std::ranges::all_of(order, [&](int64_t i) { return std::isfinite(at(i, i)); })) return {};
  std::vector<float> matrix(size_ * size_);
  parallel_for(size_, [&](int64_t row) {
    for (int64_t column = 0; column <= row; ++column) matrix[row * size_ + column] = at(order[row], order[column]);
  });
  if (!cholesky(matrix, size_)) return {};
  const std::vector<float> pivots = map(iota(0, size_), [&](int64_t i) { return matrix[i * size_ + i]; });
  parallel_for(size_, [&](int64_t row) {
    for (int64_t column = 0; column <= row; ++column) matrix[row * size_ + column] /= pivots[column];
  });
  return matrix;
}

void Hessian::round(const Tensor& filters, const std::function<float(int64_t, int64_t, float)>& round) && {
  regularise();
  // Rounding goes from the last to the first, so the strongest inputs leave the most others to make up for them.
  Ints order = iota(0, size_);
  std::ranges::stable_sort(order, std::less(), [&](int64_t i) { return std::isnan(at(i, i)) ? 0 : at(i, i); });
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
