#pragma once

#include "passes/precision/exactness.h"

namespace graphmill::precision {

/// Keeps the ops whose values may leave float16's range, from where the danger arises until something brings the values
/// back: a division, a normalisation, a bounded function. A measurement takes the place of a guess.
///
/// Only the start of a large weight is read, unless that is unusual or `scans_weights` is set.
void keep_hazardous_ops(const Program& program, const Learned& learned, const Measurements& measured,
                        bool scans_weights, Reasons& kept);

}  // namespace graphmill::precision
