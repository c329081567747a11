#pragma once

#include <cstdint>

namespace graphmill {

/// c[rows, columns] = a[rows, depth] × b[depth, columns], all dense and row-major. A transposed operand is stored
/// with its two axes swapped.
struct Gemm {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  bool transpose_a = false;
  bool transpose_b = false;

  /// For the compute types: float, double, int64_t and uint64_t.
  template <class T>
  void operator()(const T* a, const T* b, T* c) const;
};

}  // namespace graphmill
