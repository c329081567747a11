#include <numbers>

#include "frontends/keras/call.h"
#include "ops/coordinates.h"
#include "ops/formulas/signal.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/reduction.h"

namespace graphmill::from_keras {
namespace {

/// Its transform is two convolutions, whose kernels may have been trained.
Expr stft_spectrogram(Call& call) {
  const std::string mode = call["mode"].text("log");
  if (mode == "angle") return {};
  const bool has_channels_last = call.channels() == layers::Channels::Last;
  const Expr x = moved_axis(layers::with_rank(call.floats(), 3), has_channels_last ? -1 : 1, 1);
  const int64_t step = call["frame_step"].ints(1, call["frame_length"].integer() / 2)[0];
  const auto part = [&](bool is_present, std::string_view role) {
    if (!is_present) return Expr();
    const Expr y = layers::convolution(
        reshaped(x, {x.dim(0) * x.dim(1), 1, x.dim(2)}), call.weight(role), {},
        {.channels = layers::Channels::First, .is_same = call["padding"].text("valid") == "same", .strides = {step}});
    return reshaped(y, {x.dim(0), x.dim(1), y.dim(1), y.dim(2)});
  };
  const Expr real = part(mode != "imag", "real_kernel");
  const Expr imaginary = part(mode != "real", "imag_kernel");
  Expr y = real ? real : imaginary;  // [batch, channels, frequencies, frames]
  if (mode == "stft") {
    y = concatenated({real, imaginary}, 2);
  } else if (real && imaginary) {
    const Expr power = ops::square(real) + ops::square(imaginary);
    y = mode == "psd" ? power + padded(sliced(power, 2, 1, -1), {1, 0}, {1, 0}) : ops::sqrt(ops::maximum(power, 1e-7));
    if (mode == "log") y = ops::log(y);
  }
  if (call["expand_dims"].flag()) return transposed(y, has_channels_last ? Ints{0, 3, 2, 1} : Ints{0, 1, 3, 2});
  return moved_axis(reshaped(y, {y.dim(0), y.dim(1) * y.dim(2), y.dim(3)}), 1, has_channels_last ? -1 : 1);
}

/// [frequencies, bands]: triangles that are straight on the scale of mels. None has a part in the lowest frequency.
Expr mel_matrix(const Call& call, const Dim& frequencies) {
  const auto mels = [](const Expr& hertz) { return ops::log(hertz / 700 + 1) * 1127; };
  const auto number = [&](double value) { return call.builder().scalar(value, DType::Float32); };
  const int64_t bands = call["num_mel_bins"].ints(1, 128)[0];
  const double nyquist = call["sampling_rate"].real(16000) / 2;
  const Expr low = mels(number(call["min_freq"].real(20)));
  const Expr width = (mels(number(call["max_freq"].real(nyquist))) - low) / (bands + 1);
  const Expr centres = (positions_as(call.builder(), bands, DType::Float32) + 1) * width + low;
  const Expr hertz = positions_as(call.builder(), frequencies, DType::Float32) * nyquist / (frequencies.value() - 1);
  const Expr distances = ops::abs(unsqueezed(mels(sliced(hertz, 0, 1, to_the_end)), {1}) - centres) / width;
  return padded(ops::maximum(1 - distances, 0), {1, 0}, {0, 0});
}

Expr mel_spectrogram(Call& call) {
  const Expr x = cast_to(call.x(), DType::Float32);
  const int64_t size = call["fft_length"].ints(1, 2048)[0];
  const int64_t length = call["sequence_length"].ints(1, size)[0];
  const std::string shape = call["window"].kind == Argument::Kind::Scalar ? call["window"].text() : "";
  if (x.rank() != 2 || length > size || (shape != "hann" && shape != "hamming")) return {};
  Builder& builder = call.builder();
  // TensorFlow's window of odd length is not periodic.
  const Expr window = formulas::cosine_window(
      builder.ints({length}), shape == "hann" ? Reals{0.5, -0.5} : Reals{0.54, -0.46}, length % 2 == 0, DType::Float32);
  const Expr signal = unsqueezed(ops::pad({x, Ints{0, 0, size / 2, size / 2}}, {{"mode", "reflect"}}), {-1});
  const Expr spectrum = formulas::stft(signal, builder.ints(call["sequence_stride"].ints(1, 512)),
                                       padded(window, {(size - length) / 2}, {(size - length + 1) / 2}), {}, true);
  const Expr power = ops::pow(reduced(ops::reduce_sum_square, spectrum, {-1}, false), call["mag_exp"].real(2) / 2);
  Expr y = ops::matmul(power, mel_matrix(call, power.dim(-1)));
  if (call["power_to_db"].flag(true)) {
    const double least = call["min_power"].real(1e-10);
    const double reference = std::max(std::abs(call["ref_power"].real(1)), least);
    y = ops::log(ops::maximum(y, least)) * (10 / std::numbers::ln10) - 10 * std::log10(reference);
    y = ops::maximum(y, ops::reduce_max(y) - call["top_db"].real(80));
  }
  return cast_to(moved_axis(y, 1, -1), call.dtype());
}

}  // namespace

void add_audio_layers(Importers& table) {
  table.add("STFTSpectrogram", stft_spectrogram);
  table.add("MelSpectrogram", mel_spectrogram);
}

}  // namespace graphmill::from_keras
