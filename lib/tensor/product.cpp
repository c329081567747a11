#include "tensor/product.h"

#include <algorithm>
#include <array>
#include <memory>

#include "support/parallel.h"
#include "tensor/vector_kernels.h"
#include "tensor/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graphmill::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using std::int64_t;

using Floats = hn::ScalableTag<float>;
constexpr int64_t lanes = hn::MaxLanes(Floats());

/// With three vectors to a row, the sums and their factors fill the registers.
constexpr int64_t band = HWY_REGISTERS / 4;
using Band = std::array<const float*, band>;

/// A band of `a` times a few vectors' width of a tile.
template <int Vectors>
HWY_INLINE void multiply_band(const Band& a, int64_t a_step, const float* b, int64_t depth, float* c, int64_t c_stride,
                              int64_t rows, int64_t columns, bool accumulates) {
  const Floats floats;
  std::array<std::array<hn::Vec<Floats>, Vectors>, band> sums;
  for (auto& row : sums) row.fill(hn::Zero(floats));
  HWY_UNROLL(2)
  for (int64_t k = 0; k < depth; ++k, b += Product::Tile::stride) {
    for (int64_t row = 0; row < band; ++row) {
      const auto factor = hn::Set(floats, a[row][k * a_step]);
      for (int i = 0; i < Vectors; ++i)
        sums[row][i] = hn::MulAdd(factor, hn::Load(floats, b + i * lanes), sums[row][i]);
    }
  }
  HWY_UNROLL(8)
  for (int64_t row = 0; row < band; ++row) {
    for (int i = 0; i < Vectors && row < rows; ++i) {
      float* out = c + row * c_stride + i * lanes;
      if (const int64_t left = columns - i * lanes; left >= lanes) {
        hn::StoreU(accumulates ? hn::Add(sums[row][i], hn::LoadU(floats, out)) : sums[row][i], floats, out);
      } else {
        hn::StoreN(accumulates ? hn::Add(sums[row][i], hn::LoadN(floats, out, left)) : sums[row][i], floats, out, left);
      }
    }
  }
}

void multiply_tile(const MatrixView& a, int64_t rows, const Product::Tile& b, float* c, int64_t c_stride,
                   bool accumulates) {
  for (int64_t top = 0; top < rows; top += band) {
    Band lines;  // a band that is not full repeats its last row
    for (int64_t row = 0; row < band; ++row) lines[row] = a.from(std::min(top + row, rows - 1), 0).data;
    for (int64_t left = 0, vectors = 0; left < b.columns; left += vectors * lanes) {
      const int64_t remaining = (b.columns - left + lanes - 1) / lanes;
      vectors = remaining == 4 ? 2 : std::min<int64_t>(remaining, 3);  // one alone waits for its loads
      const auto multiply = std::array{multiply_band<1>, multiply_band<2>, multiply_band<3>}[vectors - 1];
      multiply(lines, a.column_stride, b.data + left, b.rows, c + top * c_stride + left, c_stride, rows - top,
               b.columns - left, accumulates);
    }
  }
}

void copy_rows(const MatrixView& in, int64_t rows, int64_t columns, float* out, int64_t out_stride) {
  const Floats floats;
  const hn::RebindToSigned<Floats> integers;
  const auto offsets = hn::Mul(hn::Iota(integers, 0), hn::Set(integers, static_cast<int32_t>(in.column_stride)));
  for (int64_t left = 0; left < columns; left += lanes) {
    const int64_t count = std::min(columns - left, lanes);
    for (int64_t row = 0; row < rows; ++row) {
      const float* from = in.from(row, left).data;
      const auto values =
          in.column_stride == 1 ? hn::LoadN(floats, from, count) : hn::GatherIndexN(floats, from, offsets, count);
      hn::StoreN(values, floats, out + row * out_stride + left, count);
    }
  }
}

}  // namespace
}  // namespace graphmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphmill {
namespace {

using std::int64_t;
using Tile = Product::Tile;

HWY_EXPORT(multiply_tile);
HWY_EXPORT(copy_rows);

float* tile_memory() {
  struct alignas(64) Memory : std::array<float, Tile::most_rows * Tile::stride> {};
  thread_local const auto memory = std::make_unique<Memory>();
  return memory->data();
}

int64_t parts_in(int64_t total, int64_t size) { return (total + size - 1) / size; }

/// The least multiple of `unit` that cuts `total` into as few parts as `most` does.
int64_t even_size(int64_t total, int64_t most, int64_t unit) {
  return parts_in(parts_in(total, parts_in(total, most)), unit) * unit;
}

}  // namespace

void MatrixView::copy(int64_t rows, int64_t columns, float* out, int64_t out_stride) const {
  HWY_DYNAMIC_DISPATCH(copy_rows)(*this, rows, columns, out, out_stride);
}

void Product::operator()(const MatrixView& a, const Packer& b, float* c, int64_t c_stride) const {
  if (rows == 0 || columns == 0) return;
  if (depth == 0) {
    for (int64_t row = 0; row < rows && !accumulates; ++row) std::fill_n(c + row * c_stride, columns, 0);
    return;
  }
  constexpr int64_t least_shared_work = 1 << 19;
  constexpr int64_t fewest_rows = 192;  // each run of rows packs the tiles again
  const int64_t width = even_size(columns, Tile::stride, 16);
  const int64_t strips = parts_in(columns, width);
  const int64_t height = even_size(rows, std::max(fewest_rows, parts_in(rows, parts_in(4 * core_count(), strips))), 8);
  const int64_t step = even_size(depth, Tile::most_rows, 1);
  const auto compute = [&](int64_t part) {
    const int64_t top = part / strips * height;
    const int64_t left = part % strips * width;
    for (int64_t k = 0; k < depth; k += step) {
      const Tile tile{k, std::min(step, depth - k), left, std::min(width, columns - left), tile_memory()};
      b(tile);
      HWY_DYNAMIC_DISPATCH(multiply_tile)(a.from(top, k), std::min(height, rows - top), tile, c + top * c_stride + left,
                                          c_stride, accumulates || k > 0);
    }
  };
  const int64_t parts = strips * parts_in(rows, height);
  if (rows * columns * depth >= least_shared_work) return parallel_for(parts, compute);
  for (int64_t part = 0; part < parts; ++part) compute(part);
}

void Product::operator()(const MatrixView& a, const MatrixView& b, float* c, int64_t c_stride) const {
  const Packer pack = [&](const Tile& tile) {
    const MatrixView part = b.from(tile.first_row, tile.first_column);
    if (b.column_stride != 1) {
      return transpose_matrix(reinterpret_cast<const std::byte*>(part.data), b.column_stride,
                              reinterpret_cast<std::byte*>(tile.data), Tile::stride, tile.columns, tile.rows, 4);
    }
    for (int64_t row = 0; row < tile.rows; ++row)
      std::copy_n(part.from(row, 0).data, tile.columns, tile.data + row * Tile::stride);
  };
  (*this)(a, pack, c, c_stride);
}

}  // namespace graphmill
#endif
