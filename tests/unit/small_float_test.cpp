#include "tensor/small_float.h"

#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "tensor/tensor.h"

namespace graphmill {

TEST_CASE("small floats have the published extremes") {
  CHECK(highest(DType::Float16) == 65504);
  CHECK(highest(DType::Float8E4M3FN) == 448);
  CHECK(highest(DType::Float8E4M3FNUZ) == 240);
  CHECK(highest(DType::Float8E5M2) == 57344);
  CHECK(highest(DType::Float8E5M2FNUZ) == 57344);
  CHECK(highest(DType::Float4E2M1) == 6);
  CHECK(highest(DType::Float8E8M0) == 0x1p127);
  CHECK(lowest(DType::Float8E8M0) == 0x1p-127);
}

TEST_CASE("every small float encodes back to its own code") {
  for (const DType dtype : all_dtypes()) {
    if (!is_float(dtype) || bit_width(dtype) > 16) continue;
    const SmallFloat format = SmallFloat::of(dtype);
    int wrong = 0;
    for (std::uint32_t code = 0; code < 1U << bit_width(dtype); ++code) {
      const double value = format.decode(code);
      if (!std::isnan(value) && format.encode(value, false) != code) ++wrong;
    }
    CAPTURE(name_of(dtype));
    CHECK(wrong == 0);
  }
}

TEST_CASE("float16 rounds ties to even, and overflows as asked") {
  const Tensor x = Tensor::vector<float>({2049, 2051, 65519, 65520, -1e30F, 0x1p-25F, 0x1.8p-24F});
  const std::vector<double> rounded{2048, 2052, 65504, HUGE_VAL, -HUGE_VAL, 0, 0x1p-23};
  CHECK(x.cast(DType::Float16).values<double>() == rounded);
  CHECK(x.cast(DType::Float64).cast(DType::Float16).values<double>() == rounded);
  CHECK(x.cast(DType::Float16, Overflow::Saturate).values<double>() ==
        std::vector<double>{2048, 2052, 65504, 65504, -65504, 0, 0x1p-23});
  CHECK_THROWS_AS(x.cast(DType::Float16, Overflow::Refuse), OutOfRange);
}

}  // namespace graphmill
