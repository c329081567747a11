#include "tensor/strided.h"

#include <cstring>

#include "support/parallel.h"

namespace graphmill {
namespace {

/// Calls `work(T{})` with an integer type as wide as `dtype`, for moving elements without reading them.
template <class Work>
void with_word_type(DType dtype, const Work& work) {
  switch (byte_width(dtype)) {
    case 1: return work(std::uint8_t{});
    case 2: return work(std::uint16_t{});
    case 4: return work(std::uint32_t{});
    default: return work(std::uint64_t{});
  }
}

/// A stretch of the walk of `for_each_run`.
void walk(const Ints& shape, const Ints& a_strides, const Ints& b_strides, int64_t first, int64_t count,
          const RunVisitor& visit) {
  if (count == 0) return;
  int64_t longest = 1;
  std::array<int64_t, 2> step{};
  int64_t axis = std::ssize(shape) - 1;
  for (; axis >= 0; --axis) {
    if (longest == 1) step = {a_strides[axis], b_strides[axis]};
    const bool continues = a_strides[axis] == step[0] * longest && b_strides[axis] == step[1] * longest;
    if (!continues && shape[axis] != 1) break;
    longest *= shape[axis];
  }
  const Ints outer = sublist(shape, 0, axis + 1);
  Ints index(outer.size());
  for (int64_t rest = first / longest; axis >= 0; rest /= outer[axis--]) index[axis] = rest % outer[axis];
  for (int64_t end = first + count, skipped = first % longest; first < end; skipped = 0, advance(index, outer)) {
    const Run run{.first = first,
                  .length = std::min(longest - skipped, end - first),
                  .offset = {std::inner_product(index.begin(), index.end(), a_strides.begin(), skipped * step[0]),
                             std::inner_product(index.begin(), index.end(), b_strides.begin(), skipped * step[1])},
                  .step = step};
    visit(run);
    first += run.length;
  }
}

}  // namespace

Ints row_major_strides(const Ints& shape) {
  Ints strides(shape.size(), 1);
  for (int64_t axis = std::ssize(shape) - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Ints broadcast_strides(const Ints& shape, int64_t rank) {
  Ints strides = row_major_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return joined(Ints(rank - shape.size(), 0), strides);
}

bool advance(Ints& index, const Ints& shape) {
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

void for_each_run(const Ints& shape, const Ints& a_strides, const Ints& b_strides, const RunVisitor& visit) {
  walk(shape, a_strides, b_strides, 0, element_count(shape), visit);
}

void parallel_runs(const Ints& shape, const Ints& a_strides, const Ints& b_strides, const RunVisitor& visit) {
  parallel_stretches(element_count(shape),
                     [&](int64_t first, int64_t count) { walk(shape, a_strides, b_strides, first, count, visit); });
}

Tensor strided_copy(const Tensor& x, const Ints& shape, const Ints& strides, int64_t offset) {
  Tensor result = Tensor::uninitialised(x.dtype(), shape);
  with_word_type(x.dtype(), [&]<class T>(T) {
    const T* in = x.data<T>().data();
    T* out = result.data<T>().data();
    parallel_runs(shape, strides, strides, [=](const Run& shared) {
      const Run run = shared;  // stores through `out` cannot change a copy
      const T* from = in + offset + run.offset[0];
      for (int64_t i = 0; i < run.length; ++i) out[run.first + i] = from[i * run.step[0]];
    });
  });
  return result;
}

Tensor transposed(const Tensor& x, const Ints& perm) {
  if (std::ranges::is_sorted(perm)) return x;
  return strided_copy(x, picked(x.shape(), perm), picked(row_major_strides(x.shape()), perm));
}

Tensor broadcast(const Tensor& x, const Ints& shape) {
  if (element_count(shape) == x.size()) return x.reshaped(shape);
  return strided_copy(x, shape, broadcast_strides(x.shape(), std::ssize(shape)));
}

Tensor concatenated(const std::vector<Tensor>& parts, int64_t axis) {
  Ints shape = parts[0].shape();
  shape[axis] = 0;
  for (const Tensor& part : parts) shape[axis] += part.shape()[axis];
  Tensor result = Tensor::uninitialised(parts[0].dtype(), shape);
  const int64_t rows = result.size() == 0 ? 0 : AxisSplit(shape, axis).outer;
  std::byte* out = result.bytes().data();
  for (int64_t row = 0; row < rows; ++row) {
    for (const Tensor& part : parts) {
      const int64_t length = std::ssize(part.bytes()) / rows;
      out = std::copy_n(part.bytes().data() + row * length, length, out);
    }
  }
  return result;
}

Tensor gathered(const Tensor& x, const Ints& offsets, int64_t run, Ints shape) {
  Tensor result = Tensor::uninitialised(x.dtype(), std::move(shape));
  with_word_type(x.dtype(), [&]<class T>(T) {
    const T* in = x.data<T>().data();
    T* out = result.data<T>().data();
    for (const int64_t offset : offsets) out = std::copy_n(in + offset, run, out);
  });
  return result;
}

AxisSplit::AxisSplit(const Ints& shape, int64_t axis)
    : outer(element_count(sublist(shape, 0, axis))),
      length(shape[axis]),
      inner(element_count(sublist(shape, axis + 1))) {}

void AxisSplit::for_each_line(const std::function<void(int64_t, int64_t)>& visit) const {
  for (int64_t o = 0; o < outer; ++o) {
    for (int64_t i = 0; i < inner; ++i) visit(o, i);
  }
}

}  // namespace graphmill
