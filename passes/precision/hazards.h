#pragma once

#include "passes/precision/exactness.h"
#include "passes/precision/masks.h"

namespace graphmill::precision {

/// Keeps the ops whose values may leave float16's range, from where the danger arises until something brings the values
/// back: a division, a normalisation, a bounded function. A measurement takes the place of a guess.
///
/// Only the start of a large weight is read, unless that is unusual or `scans_weights` is set.
void keep_hazardous_ops(const Program& program, const Facts& facts, const Fills& fills, bool scans_weights,
                        Reasons& kept);

/// Keeps the layers that are linear in an input and lead only to squares, as the Fourier sums of a spectrogram do. They
/// are as large as the input makes them, which nothing has normalised yet.
void keep_spectra(const Program& program, const Facts& facts, Reasons& kept);

/// Keeps `atan(y / x)` and the linear ops before it. The Fourier sums of silence round to 0 in float16, and give NaN.
void keep_angles(const Program& program, Reasons& kept);

}  // namespace graphmill::precision
