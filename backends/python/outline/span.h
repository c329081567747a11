#pragma once

#include <algorithm>
#include <cstdint>

namespace graphmill::python {

/// The positions [begin, end) among the outermost statements of a function. It starts out empty.
struct Span {
  bool empty() const { return begin >= end; }
  int size() const { return end - begin; }

  void cover(int position) {
    begin = std::min(begin, position);
    end = std::max(end, position + 1);
  }

  int begin = INT32_MAX;
  int end = 0;
};

}  // namespace graphmill::python
