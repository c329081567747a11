#pragma once

#include <cstdint>
#include <functional>

namespace graphmill {

/// A matrix of floats that lies in memory by any two strides.
struct MatrixView {
  const float* data;
  std::int64_t row_stride;
  std::int64_t column_stride = 1;

  MatrixView transposed() const { return {data, column_stride, row_stride}; }
  MatrixView from(std::int64_t row, std::int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  /// For rows that are too short for `memcpy` to pay.
  void copy(std::int64_t rows, std::int64_t columns, float* out, std::int64_t out_stride) const;
};

/// c[rows, columns] = a[rows, depth] × b[depth, columns] in float32, on all cores. The sizes alone decide the order of
/// each sum, so the result is the same on any number of them.
///
/// `a` is read where it lies, and `b` is packed a tile at a time. So a weight is best made `a`: it is never copied.
struct Product {
  /// A part of `b` that stays in a core's cache while all of `a` passes by.
  struct Tile {
    static constexpr std::int64_t most_rows = 256;
    static constexpr std::int64_t stride = 112;  // an odd number of cache lines, so that rows use all the cache's sets

    std::int64_t first_row;
    std::int64_t rows;
    std::int64_t first_column;
    std::int64_t columns;
    float* data;
  };
  /// Fills a tile. With this, `b` need not exist as a whole.
  using Packer = std::function<void(const Tile&)>;

  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  bool accumulates = false;  // adds to `c`

  void operator()(const MatrixView& a, const Packer& b, float* c, std::int64_t c_stride) const;
  /// One of the strides of `b` must be 1.
  void operator()(const MatrixView& a, const MatrixView& b, float* c, std::int64_t c_stride) const;
};

}  // namespace graphmill
