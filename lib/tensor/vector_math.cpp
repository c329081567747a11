#include "tensor/vector_math.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "tensor/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/vector_math.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// After highway.h.
#include <hwy/contrib/algo/transform-inl.h>
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace graphmill::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

/// The highest power comes first.
HWY_INLINE Vector polynomial(Vector x, const std::array<float, 7>& coefficients) {
  Vector sum = hn::Zero(Floats());
  for (const float coefficient : coefficients) sum = hn::MulAdd(sum, x, hn::Set(Floats(), coefficient));
  return sum;
}

void error_function(const float* in, float* out, std::size_t count) {
  // Fitted to erf(x) / x in x² up to 1, and to log(1 - erf(x)) in x - 1 up to 4, from where erf rounds to 1.
  static constexpr std::array near{7.87587487e-05F, -0.00080168643F, 0.00518908724F, -0.0268542115F,
                                   0.112835944F,    -0.37612626F,    1.12837911F};
  static constexpr std::array far{0.000152217937F, -0.00169795868F, 0.0097147692F, -0.0413939953F,
                                  -0.843146682F,   -2.63896394F,    -1.84960556F};
  const Floats floats;
  const Vector one = hn::Set(floats, 1);
  for (std::size_t i = 0; i < count; i += hn::Lanes(floats)) {
    const Vector x = hn::LoadN(floats, in + i, count - i);
    const Vector rest = hn::Exp(floats, polynomial(hn::Sub(hn::Min(hn::Abs(x), hn::Set(floats, 4)), one), far));
    const Vector y = hn::IfThenElse(hn::Gt(hn::Abs(x), one), hn::CopySign(hn::Sub(one, rest), x),
                                    hn::Mul(x, polynomial(hn::Mul(x, x), near)));
    hn::StoreN(y, floats, out + i, count - i);
  }
}

void normalise_exponentials(const float* in, float* out, std::size_t count) {
  const Floats floats;
  const Vector nothing = hn::Set(floats, -HUGE_VALF);
  Vector peak = nothing;
  hn::Foreach(floats, in, count, nothing, [&](Floats, Vector x) HWY_ATTR { peak = hn::Max(peak, x); });
  peak = hn::MaxOfLanes(floats, peak);

  // Short sums in float32 are added up in float64, so that a long axis loses no digits.
  constexpr std::size_t stretch = 512;
  double total = 0;
  for (std::size_t first = 0; first < count; first += stretch) {
    const std::size_t length = std::min(stretch, count - first);
    Vector sum = hn::Zero(floats);
    hn::Transform1(floats, out + first, length, in + first, [&](Floats, Vector, Vector x) HWY_ATTR {
      const Vector shifted = hn::Sub(x, peak);
      return hn::IfThenElse(hn::IsNaN(shifted), shifted, hn::Exp(floats, shifted));
    });
    hn::Foreach(floats, out + first, length, sum, [&](Floats, Vector x) HWY_ATTR { sum = hn::Add(sum, x); });
    total += hn::ReduceSum(floats, sum);
  }
  const Vector divisor = hn::Set(floats, static_cast<float>(total));
  hn::Transform(floats, out, count, [&](Floats, Vector x) HWY_ATTR { return hn::Div(x, divisor); });
}

}  // namespace
}  // namespace graphmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphmill {

HWY_EXPORT(error_function);
HWY_EXPORT(normalise_exponentials);

void erf_of(const float* in, float* out, std::size_t count) { HWY_DYNAMIC_DISPATCH(error_function)(in, out, count); }

void softmax_of(const float* in, float* out, std::size_t count) {
  HWY_DYNAMIC_DISPATCH(normalise_exponentials)(in, out, count);
}

void erf_of(const double* in, double* out, std::size_t count) {
  std::transform(in, in + count, out, [](double x) { return std::erf(x); });
}

void softmax_of(const double* in, double* out, std::size_t count) {
  const double peak = std::accumulate(in, in + count, -HUGE_VAL, [](double a, double b) { return std::max(a, b); });
  std::transform(in, in + count, out, [&](double x) { return std::exp(x - peak); });
  std::transform(out, out + count, out,
                 [total = std::accumulate(out, out + count, 0.0)](double x) { return x / total; });
}

}  // namespace graphmill
#endif
