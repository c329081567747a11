#include "ops/formulas/signal.h"

#include <numbers>

#include "ops/coordinates.h"
#include "ops/signal.h"

namespace graphmill::formulas {

Expr stft(const Expr& signal, const Expr& step, const Expr& window, const Expr& frame_length, bool is_onesided) {
  Builder& builder = signal.builder();
  const Expr total = size_value(builder, signal.dim(1));
  Expr length = frame_length ? scalar_as(frame_length, DType::Int64) : total;
  if (window) length = size_value(builder, window.dim(0));
  const Expr hop = scalar_as(step, DType::Int64);
  const Expr starts = positions_below(ops::floor_div(total - length, hop) + 1) * hop;
  const Expr frames = gathered(signal, unsqueezed(starts, {1}) + positions_below(length), 1);
  return ops::dft({affine(frames, along(window, 0, 2), {})}, {{"onesided", is_onesided}});
}

Expr cosine_window(const Expr& length, const Reals& weights, bool is_periodic, DType dtype) {
  const Expr size = scalar_as(length, coordinate_type(dtype));
  const Expr period = is_periodic ? size : size - 1;
  const Expr angles = cast_to(positions_below(length), size.dtype()) * (2 * std::numbers::pi / period);
  Expr window = ops::cos(angles) * weights[1] + weights[0];
  for (std::size_t k = 2; k < weights.size(); ++k) window = window + ops::cos(angles * k) * weights[k];
  return cast_to(window, dtype);
}

Expr mel_filters(const Expr& bands, const Expr& dft_length, const Expr& sample_rate, const Expr& lowest_hertz,
                 const Expr& highest_hertz) {
  const auto real = [](const Expr& x) { return scalar_as(x, DType::Float64); };
  const auto mels = [](const Expr& hertz) { return ops::log(hertz / 700 + 1); };
  const Expr lowest = mels(real(lowest_hertz));
  const Expr step = (mels(real(highest_hertz)) - lowest) / (real(bands) + 2);
  const Expr band = cast_to(positions_below(bands), DType::Float64);
  const Exprs corners = map(iota(0, 3), [&](int64_t i) {
    return ops::floor((ops::exp((band + i) * step + lowest) - 1) * 700 * (real(dft_length) + 1) / real(sample_rate));
  });
  const Expr frequency = unsqueezed(cast_to(positions_below(ops::floor_div(dft_length, 2) + 1), DType::Float64), {1});
  const Expr reach = ops::select(frequency < corners[1], corners[1] - corners[0], corners[2] - corners[1]);
  return ops::maximum(1 - ops::abs(frequency - corners[1]) / ops::maximum(reach, 1), 0);
}

}  // namespace graphmill::formulas
