#include "tensor/gemm.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <type_traits>
#include <vector>

#include "support/parallel.h"
#include "tensor/blas.h"
#include "tensor/product.h"
#include "tensor/vector_kernels.h"

namespace graphmill {
namespace {

using std::int64_t;

/// How many strips to cut the longer side of the result into. The sizes alone decide, so that the sums are the same
/// on any number of cores.
int64_t strip_count(const Gemm& gemm) {
  constexpr int64_t narrowest = 96;
  constexpr int64_t least_work = 1 << 20;
  const int64_t most =
      std::min(std::max(gemm.rows, gemm.columns) / narrowest, gemm.rows * gemm.columns * gemm.depth / least_work);
  return static_cast<int64_t>(std::bit_floor<std::uint64_t>(std::max<int64_t>(most, 1)));
}

bool blas_product(const Gemm& gemm, const double* a, const double* b, double* c) {
  constexpr int64_t smallest_worthwhile = 1 << 15;
  if (std::max({gemm.rows, gemm.columns, gemm.depth}) > INT_MAX) return false;
  if (gemm.rows * gemm.columns * gemm.depth < smallest_worthwhile) return false;

  using Function =
      void(int, int, int, int, int, int, double, const double*, int, const double*, int, double, double*, int);
  static auto* const function = blas().function<Function>("cblas_dgemm");
  if (!function) return false;
  constexpr int row_major = 101;
  constexpr int plain = 111;
  constexpr int transposed = 112;
  const int m = static_cast<int>(gemm.rows);
  const int n = static_cast<int>(gemm.columns);
  const int k = static_cast<int>(gemm.depth);
  const bool cuts_rows = m > n;
  const int64_t strips = strip_count(gemm);
  parallel_for(strips, [&](int64_t strip) {
    const int64_t first = std::max(m, n) * strip / strips;
    const int width = static_cast<int>(std::max(m, n) * (strip + 1) / strips - first);
    const int64_t row = cuts_rows ? first : 0;
    const int64_t column = cuts_rows ? 0 : first;
    function(row_major, gemm.transpose_a ? transposed : plain, gemm.transpose_b ? transposed : plain,
             cuts_rows ? width : m, cuts_rows ? n : width, k, 1, a + (gemm.transpose_a ? row : row * k),
             gemm.transpose_a ? m : k, b + (gemm.transpose_b ? column * k : column), gemm.transpose_b ? k : n, 0,
             c + row * n + column, n);
  });
  return true;
}

void float_product(const Gemm& gemm, const float* a, const float* b, float* c) {
  const auto [rows, columns, depth, transpose_a, transpose_b] = gemm;
  const MatrixView left = transpose_a ? MatrixView{a, rows}.transposed() : MatrixView{a, depth};
  const MatrixView right = transpose_b ? MatrixView{b, depth}.transposed() : MatrixView{b, columns};
  if (!transpose_b || 4 * rows > std::min(depth, columns))
    return Product{rows, columns, depth}(left, right, c, columns);
  // A few rows times a large weight: it is cheaper to turn the rows and the result than to pack the weight.
  std::vector<float> turned(columns * rows);
  Product{columns, rows, depth}(right.transposed(), left.transposed(), turned.data(), rows);
  transpose_matrix(reinterpret_cast<const std::byte*>(turned.data()), rows, reinterpret_cast<std::byte*>(c), columns,
                   columns, rows, sizeof(float));
}

}  // namespace

template <class T>
void Gemm::operator()(const T* a, const T* b, T* c) const {
  if constexpr (std::is_same_v<T, float>) return float_product(*this, a, b, c);
  if constexpr (std::is_same_v<T, double>) {
    if (blas_product(*this, a, b, c)) return;
  }
  using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  std::fill_n(c, rows * columns, T{});
  for (int64_t row = 0; row < rows; ++row) {
    T* out = c + row * columns;
    for (int64_t k = 0; k < depth; ++k) {
      const Wrapping factor = a[transpose_a ? k * rows + row : row * depth + k];
      const T* line = b + (transpose_b ? k : k * columns);
      const int64_t step = transpose_b ? depth : 1;
      for (int64_t column = 0, end = columns; column < end; ++column) out[column] += factor * line[column * step];
    }
  }
}

template void Gemm::operator()(const float*, const float*, float*) const;
template void Gemm::operator()(const double*, const double*, double*) const;
template void Gemm::operator()(const int64_t*, const int64_t*, int64_t*) const;
template void Gemm::operator()(const std::uint64_t*, const std::uint64_t*, std::uint64_t*) const;

}  // namespace graphmill
