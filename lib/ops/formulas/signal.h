#pragma once

#include "ir/expr.h"

// The steps from a waveform to a spectrogram. Each size is a tensor with one element.
namespace graphmill::formulas {

/// The transform of a frame at every `step` of `signal`, [batch, samples, 1 or 2]. A frame is as long as `window`, by
/// which it is multiplied; without one it has `frame_length`, and without that all the samples.
Expr stft(const Expr& signal, const Expr& step, const Expr& window, const Expr& frame_length, bool is_onesided);

/// The sum of `weights[k]` times the cosine that makes k turns over the window. It needs at least two weights.
Expr cosine_window(const Expr& length, const Reals& weights, bool is_periodic, DType dtype);

/// [dft_length / 2 + 1, bands] in float64: triangles whose corners are evenly spaced in mels, and rounded down to a
/// frequency of the transform.
Expr mel_filters(const Expr& bands, const Expr& dft_length, const Expr& sample_rate, const Expr& lowest_hertz,
                 const Expr& highest_hertz);

}  // namespace graphmill::formulas
