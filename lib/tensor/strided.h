#pragma once

#include <array>
#include <functional>

#include "tensor/tensor.h"

// Walking and copying tensors by strides, which count elements.
namespace graphmill {

Ints row_major_strides(const Ints& shape);

/// The strides with which a tensor of `shape` repeats over the last axes of a larger one of `rank`.
Ints broadcast_strides(const Ints& shape, int64_t rank);

/// Steps `index` through `shape` in row-major order. Returns false after the last one.
bool advance(Ints& index, const Ints& shape);

/// A stretch of a walk in which each of two arrays moves by a fixed step.
struct Run {
  int64_t first;  // the position in the walk
  int64_t length;
  std::array<int64_t, 2> offset;
  std::array<int64_t, 2> step;
};

using RunVisitor = std::function<void(const Run&)>;

/// Walks `shape` in row-major order through two arrays at once, in runs that are as long as they can be.
void for_each_run(const Ints& shape, const Ints& a_strides, const Ints& b_strides, const RunVisitor& visit);
/// The same on all cores, and so in shorter runs and in any order.
void parallel_runs(const Ints& shape, const Ints& a_strides, const Ints& b_strides, const RunVisitor& visit);

/// The dense copy of a view of `x`.
Tensor strided_copy(const Tensor& x, const Ints& shape, const Ints& strides, int64_t offset = 0);

Tensor transposed(const Tensor& x, const Ints& perm);
Tensor broadcast(const Tensor& x, const Ints& shape);
Tensor concatenated(const std::vector<Tensor>& parts, int64_t axis);

/// Runs of `run` elements that start at `offsets`, one after another, as a tensor of `shape`.
Tensor gathered(const Tensor& x, const Ints& offsets, int64_t run, Ints shape);

/// A shape as seen from one axis: [outer, length, inner].
struct AxisSplit {
  AxisSplit(const Ints& shape, int64_t axis);

  /// Calls `visit(outer index, inner index)` for each line along the axis.
  void for_each_line(const std::function<void(int64_t, int64_t)>& visit) const;
  int64_t offset(int64_t o, int64_t position, int64_t i) const { return (o * length + position) * inner + i; }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

}  // namespace graphmill
