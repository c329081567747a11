#pragma once

#include "tensor/strided.h"

namespace graphmill::compression {

/// Which elements of a weight share a parameter: a scale, or a palette. The weight is seen as [repeats, groups, rows,
/// columns], and the parameters as [groups, columns].
struct Grid {
  /// Neighbours in the flattened weight. With one column they have one parameter, and otherwise one each.
  struct Run {
    int64_t offset;
    int64_t length;
    int64_t parameter;
  };

  static Grid whole(const Ints& shape) { return {1, element_count(shape), 1}; }

  /// One parameter for every `count` positions along `axis`, across all other axes.
  static Grid channels(const Ints& shape, int64_t axis, int64_t count = 1) {
    const AxisSplit split(shape, axis);
    return {split.length / count, count * split.inner, 1};
  }

  /// One for every `count` neighbours along `axis`.
  static Grid blocks(const Ints& shape, int64_t axis, int64_t count) {
    const AxisSplit split(shape, axis);
    return {split.outer * split.length / count, count, split.inner};
  }

  int64_t parameter_count() const { return groups * columns; }

  int64_t parameter_at(int64_t offset) const { return offset / (rows * columns) % groups * columns + offset % columns; }

  /// The first of the parameters that a stretch of the weight needs, and their number.
  std::pair<int64_t, int64_t> parameters_of(int64_t first, int64_t count) const {
    const int64_t first_group = first / (rows * columns);
    const int64_t touched = (first + count - 1) / (rows * columns) - first_group + 1;
    if (first_group % groups + touched > groups) return {0, parameter_count()};
    return {first_group % groups * columns, touched * columns};
  }

  /// Offsets count from `first`, and parameters from the first that the stretch needs.
  template <class Visit>
  void for_each_run(int64_t first, int64_t count, const Visit& visit) const {
    const int64_t base = parameters_of(first, count).first;
    const int64_t longest = columns == 1 ? rows : columns;
    const int64_t runs_in_group = rows * columns / longest;
    int64_t group = first / (rows * columns) % groups;
    int64_t run = first / longest % runs_in_group;
    for (int64_t offset = 0, skipped = first % longest; offset < count; skipped = 0) {
      const int64_t length = std::min(longest - skipped, count - offset);
      visit(Run{offset, length, group * columns + (columns == 1 ? 0 : skipped) - base});
      offset += length;
      if (++run < runs_in_group) continue;
      run = 0;
      if (++group == groups) group = 0;
    }
  }

  int64_t groups;
  int64_t rows;
  int64_t columns;
};

}  // namespace graphmill::compression
