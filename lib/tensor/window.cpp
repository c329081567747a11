#include "tensor/window.h"

#include <cmath>
#include <functional>
#include <limits>

#include "support/parallel.h"
#include "tensor/gemm.h"
#include "tensor/product.h"
#include "tensor/strided.h"

namespace graphmill {
namespace {

/// Where each tap of the kernel meets real input, worked out once for all channels.
class Taps {
 public:
  explicit Taps(const Sliding& s)
      : count(element_count(s.kernel)),
        inputs(element_count(s.input)),
        outputs(element_count(s.output)),
        step_(s.strides.back()) {
    if (count == 0 || outputs == 0) return;
    const Ints input_strides = row_major_strides(s.input);
    const Ints rows = sublist(s.output, 0, -1);
    Ints tap(s.kernel.size());
    for (int64_t index = 0; index < count; ++index, advance(tap, s.kernel)) {
      const auto shift = [&](std::size_t axis) { return tap[axis] * s.dilations[axis] - s.pad_before[axis]; };
      const int64_t left = shift(rows.size());
      const int64_t first = std::max<int64_t>(step_ - 1 - left, 0) / step_;
      const int64_t end = std::min(std::max<int64_t>(s.input.back() - left + step_ - 1, 0) / step_, s.output.back());
      Ints row(rows.size());
      for (int64_t start = 0; start < outputs && first < end; start += s.output.back(), advance(row, rows)) {
        int64_t input = left + first * step_;
        bool inside = true;
        for (std::size_t axis = 0; axis < rows.size(); ++axis) {
          const int64_t position = row[axis] * s.strides[axis] + shift(axis);
          inside = inside && position >= 0 && position < s.input[axis];
          input += position * input_strides[axis];
        }
        if (inside) segments_.push_back({index, input, start + first, end - first});
      }
    }
  }

  /// Calls `visit(tap, input position, output position)`.
  template <class Visit>
  void for_each(const Visit& visit) const {
    const int64_t step = step_;
    for (const auto [tap, input, output, length] : segments_) {
      for (int64_t i = 0; i < length; ++i) visit(tap, input + i * step, output + i);
    }
  }

  /// Fills a tile of the matrix that has a row for each tap of each channel, and a column for each output position.
  void pack(const float* channels, const Product::Tile& tile) const {
    constexpr int64_t stride = Product::Tile::stride;
    const int64_t end = tile.first_column + tile.columns;
    std::fill_n(tile.data, tile.rows * stride, 0);
    for (int64_t first = 0; first < std::min(count, tile.rows); ++first) {
      const int64_t tap = (tile.first_row + first) % count;
      const float* channel = channels + (tile.first_row + first) / count * inputs;
      const int64_t channel_count = (tile.rows - first + count - 1) / count;
      auto segment = std::ranges::partition_point(segments_, [&](const Segment& s) {
        return std::pair(s.tap, s.output + s.length) <= std::pair(tap, tile.first_column);
      });
      for (; segment != segments_.end() && segment->tap == tap && segment->output < end; ++segment) {
        const int64_t begin = std::max(segment->output, tile.first_column);
        const MatrixView runs{channel + segment->input + (begin - segment->output) * step_, inputs, step_};
        runs.copy(channel_count, std::min(segment->output + segment->length, end) - begin,
                  tile.data + first * stride + begin - tile.first_column, count * stride);
      }
    }
  }

  /// The whole of that matrix. It leaves the padding's places as they are.
  template <class T>
  void unfold(const T* channels, int64_t channel_count, T* matrix) const {
    for (int64_t channel = 0; channel < channel_count; ++channel) {
      const T* in = channels + channel * inputs;
      T* out = matrix + channel * count * outputs;
      for_each([=, row = outputs](int64_t tap, int64_t from, int64_t to) { out[tap * row + to] = in[from]; });
    }
  }

  int64_t count;
  int64_t inputs;
  int64_t outputs;

 private:
  struct Segment {
    int64_t tap;
    int64_t input;
    int64_t output;
    int64_t length;
  };
  int64_t step_;
  std::vector<Segment> segments_;
};

template <class Combine>
Tensor pool(const Tensor& x, const Sliding& sliding, bool from_lowest, const Combine& combine) {
  const Taps taps(sliding);
  Tensor result(x.dtype(), joined(sublist(x.shape(), 0, 2), sliding.output));
  with_compute_type(x.dtype(), [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    if (from_lowest) std::ranges::fill(result.data<T>(), Limits::has_infinity ? -Limits::infinity() : Limits::lowest());
    const auto pool_planes = [&](int64_t first, int64_t count) {
      for (int64_t plane = first; plane < first + count; ++plane) {
        const T* in = x.data<T>().data() + plane * taps.inputs;
        T* out = result.data<T>().data() + plane * taps.outputs;
        taps.for_each([&](int64_t, int64_t from, int64_t to) { out[to] = combine(out[to], in[from]); });
      }
    };
    parallel_stretches(x.shape()[0] * x.shape()[1], pool_planes, (1 << 16) / (taps.inputs + 1));
  });
  return result;
}

}  // namespace

Tensor convolve(const Tensor& x, const Tensor& weight, int64_t groups, const Sliding& sliding) {
  const Taps taps(sliding);
  const int64_t channels = weight.shape()[1];
  const Gemm gemm{weight.shape()[0] / groups, taps.outputs, channels * taps.count};
  Tensor result = Tensor::uninitialised(x.dtype(), joined({x.shape()[0], weight.shape()[0]}, sliding.output));
  const auto convolve_part = [&]<class T>(T, int64_t part) {
    const T* in = x.data<T>().data() + part * channels * taps.inputs;
    const T* filters = weight.data<T>().data() + part % groups * gemm.rows * gemm.depth;
    T* out = result.data<T>().data() + part * gemm.rows * gemm.columns;
    if constexpr (std::is_same_v<T, float>) {
      const Product::Packer patches = [&](const Product::Tile& tile) { taps.pack(in, tile); };
      Product{gemm.rows, gemm.columns, gemm.depth}({filters, gemm.depth}, patches, out, gemm.columns);
    } else {
      const Tensor patches(x.dtype(), {gemm.depth, gemm.columns});
      taps.unfold(in, channels, patches.data<T>().data());
      gemm(filters, patches.data<T>().data(), out);
    }
  };
  parallel_for(x.shape()[0] * groups,
               [&](int64_t part) { with_compute_type(x.dtype(), [&](auto type) { convolve_part(type, part); }); });
  return result;
}

Tensor unfolded(const Tensor& x, const Sliding& sliding) {
  const Taps taps(sliding);
  Tensor patches(DType::Float32, {x.shape()[0], x.shape()[1] * taps.count, taps.outputs});
  taps.unfold(x.data<float>().data(), x.shape()[0] * x.shape()[1], patches.data<float>().data());
  return patches;
}

Tensor convolve_transposed(const Tensor& x, const Tensor& weight, int64_t groups, const Sliding& sliding) {
  const Taps taps(sliding);
  const int64_t channels = weight.shape()[1];
  const Gemm gemm{channels * taps.count, taps.outputs, weight.shape()[0] / groups, true};
  const Tensor columns = Tensor::uninitialised(x.dtype(), {gemm.rows, gemm.columns});
  Tensor result(x.dtype(), joined({x.shape()[0], channels * groups}, sliding.input));
  with_float_type(x.dtype(), [&]<class T>(T) {
    for (int64_t part = 0; part < x.shape()[0] * groups; ++part) {
      gemm(weight.data<T>().data() + part % groups * gemm.rows * gemm.depth,
           x.data<T>().data() + part * gemm.depth * gemm.columns, columns.data<T>().data());
      for (int64_t channel = 0; channel < channels; ++channel) {
        const T* in = columns.data<T>().data() + channel * taps.count * taps.outputs;
        T* out = result.data<T>().data() + (part * channels + channel) * taps.inputs;
        taps.for_each([&](int64_t tap, int64_t to, int64_t from) { out[to] += in[tap * taps.outputs + from]; });
      }
    }
  });
  return result;
}

Tensor window_max(const Tensor& x, const Sliding& sliding) {
  return pool(x, sliding, true,
              [](auto best, auto value) { return std::isnan(value) ? value : std::max(best, value); });
}

Tensor window_sum(const Tensor& x, const Sliding& sliding) { return pool(x, sliding, false, std::plus()); }

}  // namespace graphmill
