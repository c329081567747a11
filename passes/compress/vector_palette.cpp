#include "passes/compress/vector_palette.h"

#include <random>

#include "ops/coreml.h"
#include "support/parallel.h"
#include "tensor/product.h"
#include "tensor/strided.h"

namespace graphmill::compression {
namespace {

/// float32[vectors, length], in the order of their indices.
Tensor vectors_of(const Constant& values, int64_t axis, int64_t length) {
  const AxisSplit split(values.shape(), axis);
  const Tensor cut =
      values.load().cast(DType::Float32).reshaped({split.outer * split.length / length, length, split.inner});
  return transposed(cut, {0, 2, 1}).reshaped({values.size() / length, length});
}

/// For each vector, as uint8: the centre c with the greatest x·c - c·c / 2.
Tensor nearest_centres(const Tensor& vectors, const Tensor& centres) {
  const int64_t entries = centres.shape()[0];
  const int64_t length = centres.shape()[1];
  const float* table = centres.data<float>().data();
  const std::vector<float> offsets = map(iota(0, entries), [&](int64_t i) {
    return -std::inner_product(table + i * length, table + (i + 1) * length, table + i * length, 0.0F) / 2;
  });
  Tensor indices = Tensor::uninitialised(DType::UInt8, {vectors.shape()[0]});
  const auto assign = [&](int64_t first, int64_t count) {
    std::vector<float> scores(count * entries);
    for (int64_t i = 0; i < count; ++i) std::ranges::copy(offsets, &scores[i * entries]);
    Product{count, entries, length, true}({&vectors.data<float>()[first * length], length},
                                          MatrixView{table, length}.transposed(), scores.data(), entries);
    for (int64_t i = 0; i < count; ++i) {
      const auto row = std::span(scores).subspan(i * entries, entries);
      indices.data<std::uint8_t>()[first + i] = std::ranges::max_element(row) - row.begin();
    }
  };
  parallel_stretches(indices.size(), assign, 256);
  return indices;
}

/// Lloyd's k-means on a seeded sample.
Tensor centres_of(const Tensor& vectors, int64_t entries) {
  constexpr int64_t vectors_per_centre = 256;
  constexpr int rounds = 20;
  const int64_t length = vectors.shape()[1];
  std::mt19937_64 engine(entries);
  const Ints offsets = map(iota(0, entries * vectors_per_centre),
                           [&](int64_t) { return static_cast<int64_t>(engine() % vectors.shape()[0]) * length; });
  const Tensor sample = gathered(vectors, offsets, length, {std::ssize(offsets), length});
  Tensor centres = gathered(vectors, sublist(offsets, 0, entries), length, {entries, length});
  for (int round = 0; round < rounds; ++round) {
    std::vector<double> sums(centres.size());
    std::vector<double> counts(entries);
    const float* element = sample.data<float>().data();
    for (const int64_t centre : nearest_centres(sample, centres).values<int64_t>()) {
      ++counts[centre];
      for (int64_t i = 0; i < length; ++i) sums[centre * length + i] += *element++;
    }
    // A centre that has no vector starts again somewhere else.
    for (int64_t i = 0; i < centres.size(); ++i) {
      centres.data<float>()[i] = counts[i / length] > 0 ? static_cast<float>(sums[i] / counts[i / length])
                                                        : sample.data<float>()[(round + 1) * centres.size() + i];
    }
  }
  return centres;
}

}  // namespace

Encoding vector_palette(const Weight& weight, int64_t length, int64_t entries, DType index_type) {
  const int64_t axis = weight.output_axis;
  const Tensor centres = centres_of(vectors_of(weight.values, axis, length), entries).cast(weight.values.dtype());
  Ints shape = weight.values.shape();
  shape[axis] /= length;
  // Entries that the indices could reach, and do not, are 0.
  const Tensor spare(centres.dtype(), {(1 << bit_width(index_type)) - entries, length});
  const Tensor table =
      concatenated({centres, spare}, 0).reshaped(joined(Ints(shape.size(), 1), {1 << bit_width(index_type), length}));
  return {.encode =
              [=](const Constant& values) {
                return nearest_centres(vectors_of(values, axis, length), centres.cast(DType::Float32))
                    .reinterpreted(index_type)
                    .reshaped(shape);
              },
          .decode =
              [=](Builder& builder, const Constant& indices) {
                return builder.build(ops::coreml::lut_to_dense, {indices, table}, {{"vector_axis", axis}});
              }};
}

}  // namespace graphmill::compression
