#include "tensor/deferred.h"
#include "tensor/gemm.h"
#include "tensor/strided.h"
#include "unit/testing.h"

namespace graphmill {
namespace {

/// By the definition, one element at a time.
Tensor viewed_slowly(const Tensor& x, const Ints& shape, const Ints& strides, int64_t offset) {
  Tensor result(x.dtype(), shape);
  const int width = byte_width(x.dtype());
  Ints index(shape.size());
  for (int64_t i = 0; i < result.size(); ++i, advance(index, shape)) {
    const int64_t from = std::inner_product(index.begin(), index.end(), strides.begin(), offset);
    std::copy_n(x.bytes().data() + from * width, width, result.bytes().data() + i * width);
  }
  return result;
}

Tensor transposed_slowly(const Tensor& x, const Ints& perm) {
  return viewed_slowly(x, picked(x.shape(), perm), picked(row_major_strides(x.shape()), perm), 0);
}

/// Whole, and in stretches that start and end anywhere.
void check_reads(const Constant& actual, const Tensor& expected) {
  CHECK(actual.load() == expected);
  std::mt19937 generator(expected.size());
  for (int trial = 0; trial < 6; ++trial) {
    const int64_t first = generator() % expected.size();
    const int64_t count = generator() % (expected.size() - first + 1);
    CHECK(actual.read(first, count) == Constant(expected).read(first, count));
  }
}

}  // namespace

TEST_CASE("every permutation, plain or deferred, follows the definition") {
  for (const Ints& shape : {Ints{17, 33}, Ints{1, 301}, Ints{131, 67}, Ints{5, 9, 13}, Ints{3, 1, 19, 7}}) {
    for (const DType dtype : {DType::Int4, DType::Float16, DType::Float32, DType::Int64}) {
      const Tensor x = random_bits(dtype, shape);
      Ints perm = iota(0, x.rank());
      do {
        CAPTURE(shape, name_of(dtype), perm);
        const Tensor expected = transposed_slowly(x, perm);
        CHECK(transposed(x, perm) == expected);
        check_reads(deferred::transposed(x, perm), expected);
      } while (std::ranges::next_permutation(perm).found);
    }
  }
}

TEST_CASE("a deferred transpose holds across chunks and bands") {
  const Tensor x = random_bits(DType::UInt8, {4099, 2111});
  const Constant turned = deferred::transposed(x, {1, 0});
  REQUIRE(turned.source().chunk_size() < turned.size());
  check_reads(turned, transposed(x, {1, 0}));
}

TEST_CASE("a strided view follows the definition") {
  const Tensor storage = random_bits(DType::Int16, {200'000});
  const auto check_view = [&](const Ints& shape, const Ints& strides, int64_t offset) {
    CAPTURE(shape, strides, offset);
    const Constant view = deferred::strided(storage, shape, strides, offset);
    CHECK(view.source().chunk_size() % 8 == 0);
    check_reads(view, viewed_slowly(storage, shape, strides, offset));
  };
  check_view({}, {}, 199'999);
  check_view({30, 1, 40}, {40, 999'999, 1}, 7);         // a slice of rows
  check_view({30, 40}, {1, 30}, 7);                     // that, transposed
  check_view({500, 3}, {400, 1}, 397);                  // the last columns
  check_view({300, 500}, {0, 1}, 5);                    // a repeated row
  check_view({90, 21, 5, 7}, {735, 1, 147, 21}, 1000);  // channels last
  std::mt19937 generator(0);                            // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 100; ++trial) {
    const auto random = [&](int64_t least, int64_t count) { return least + static_cast<int64_t>(generator() % count); };
    const Ints axes = iota(0, random(1, 4));
    const Ints shape = map(axes, [&](int64_t) { return random(1, 12); });
    const Ints strides = map(axes, [&](int64_t) { return random(0, 13); });
    check_view(shape, strides, random(0, 100));
  }
}

TEST_CASE("a view of a whole constant shares it, and one in channels-last order streams") {
  const Constant storage = random_bits(DType::UInt8, {400 * 50 * 9});
  CHECK(&deferred::strided(storage, {400, 450}, {450, 1}).source() == &storage.source());
  const Constant kernel = deferred::strided(storage, {400, 50, 3, 3}, {450, 1, 150, 50});
  CHECK(kernel.source().chunk_size() < kernel.size() / 2);
}

TEST_CASE("a view may not reach outside its storage") {
  const Constant storage = random_bits(DType::UInt8, {12});
  const auto outside = ContainsSubstring("does not lie within its 12 elements");
  CHECK_THROWS_WITH(deferred::strided(storage, {3, 4}, {4, 1}, 1), outside);
  CHECK_THROWS_WITH(deferred::strided(storage, {2}, {1}, -1), outside);
  CHECK_THROWS_WITH(deferred::strided(storage, {2}, {-1}, 5), outside);
  CHECK_THROWS_WITH(deferred::strided(storage, {5}, {int64_t{1} << 62}), outside);
  CHECK_THROWS_WITH(deferred::strided(storage, {3, 4}, {1}), outside);
  CHECK(deferred::strided(storage, {0, 4}, {4, 1}, 12).size() == 0);
}

TEST_CASE("deferred steps compose") {
  const Tensor x = random_bits(DType::Int8, {6, 35, 11}).cast(DType::Float32);
  const Constant turned = deferred::transposed(x, {2, 0, 1});
  const Tensor expected = transposed_slowly(x, {2, 0, 1});
  check_reads(deferred::transposed(turned, {1, 2, 0}), x);
  check_reads(deferred::transposed(turned, {2, 0, 1}), transposed_slowly(expected, {2, 0, 1}));
  check_reads(deferred::cast(turned, DType::Float16), expected.cast(DType::Float16));

  const Tensor scaled = expected.copy();
  for (int64_t i = 0; i < scaled.size(); ++i) scaled.data<float>()[i] *= static_cast<float>(i / 35 % 6);
  check_reads(deferred::scaled(turned, 1, Tensor::vector<float>({0, 1, 2, 3, 4, 5})), scaled);
}

TEST_CASE("narrow elements pack with the first in the lowest bits") {
  CHECK(packed_bytes(Tensor::vector<int>({1, -2, 7}).cast(DType::Int4)) == "\xe1\x07");
  CHECK(packed_bytes(Tensor::vector<int>({1, 2, 7}).cast(DType::UInt3)) == "\xd1\x01");
  CHECK(from_packed_bytes("\xe4", DType::Int2, {4}).values<int>() == std::vector{0, 1, -2, -1});
  CHECK(from_packed_bytes("\2", DType::Bool, {}) == Tensor::scalar(true));
  CHECK_THROWS_WITH(from_packed_bytes("abc", DType::Float32, {1}), ContainsSubstring("3 bytes"));
}

TEST_CASE("what is streamed to a file reads back, in every type") {
  const Scratch scratch;
  const Ints shape{2 * Constant::Source::default_chunk + 3};
  std::vector<Placement> placements;
  std::uint64_t end = 5;
  for (const DType dtype : all_dtypes()) {
    placements.push_back({random_bits(dtype, shape), end});
    end += placements.back().constant.packed_size();
  }
  stream_constants(placements, OutputFile(scratch / "weights"));
  const auto file = InputFile::open(scratch / "weights");
  CHECK(file->size() == end);
  for (const auto& [constant, offset] : placements) {
    CAPTURE(name_of(constant.dtype()));
    check_reads(deferred::in_file(file, offset, constant.dtype(), shape), constant.load());
  }
  CHECK_THROWS_WITH(deferred::in_file(file, end - 1, DType::Int16, {1}), ContainsSubstring("copied whole"));
}

TEST_CASE("statistics and comparisons see the last chunk") {
  const Tensor zeros(DType::Float32, {Constant::Source::default_chunk + 100});
  const Tensor x = zeros.copy();
  std::ranges::copy(std::array{-3.F, HUGE_VALF, NAN}, x.data<float>().end() - 3);
  const Statistics found = Constant(x).statistics();
  CHECK(std::tuple(found.min, found.max, found.largest_finite, found.has_nan) == std::tuple(-3, HUGE_VAL, 3, true));
  CHECK(Constant(zeros).uniform_value() == 0);
  CHECK(!Constant(x).uniform_value());
  CHECK(Constant(x) == Constant(x.copy()));
  CHECK(Constant(x) != Constant(zeros));
}

TEST_CASE("integers wrap, saturate or are refused") {
  const Tensor x = Tensor::vector<int64_t>({INT64_MIN, -129, 200});
  CHECK(x.cast(DType::Int8).values<int>() == std::vector{0, 127, -56});
  CHECK(x.cast(DType::Int8, Overflow::Saturate).values<int>() == std::vector{-128, -128, 127});
  CHECK_THROWS_AS(x.cast(DType::Int32, Overflow::Refuse), OutOfRange);
  CHECK_THROWS_WITH(element_count({1 << 30, 1 << 30, 0}), ContainsSubstring("too many"));
}

TEST_CASE("tensors broadcast, join and multiply") {
  const Tensor column = Tensor::of<int>({2, 1}, {1, 2});
  CHECK(concatenated({broadcast(column, {2, 2}), column}, 1) == Tensor::of<int>({2, 3}, {1, 1, 1, 2, 2, 2}));
  const std::array<float, 6> a{1, 2, 3, 4, 5, 6};
  std::array<float, 4> product{};
  Gemm{2, 2, 3, false, true}(a.data(), a.data(), product.data());
  CHECK(product == std::array<float, 4>{14, 32, 32, 77});
}

}  // namespace graphmill
