#pragma once

#include "passes/compress/store.h"
#include "pipeline/calibration.h"

namespace graphmill::compression {

/// Whether the weight belongs to one convolution or product, outside any branch or loop, and its elements round one by
/// one.
bool can_compensate(const Assignment& assignment);

/// For each of those, the codes with which its layer comes closest to its own results on the samples. All samples go
/// through the program together, so each layer sees the errors of those before it, and one layer at a time is in
/// memory.
std::vector<Constant> compensated_codes(const Program& program, const std::vector<Assignment>& assignments,
                                        const Calibration::Samples& samples, const Progress& progress);

}  // namespace graphmill::compression
