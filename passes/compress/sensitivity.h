#pragma once

#include "passes/compress/weights.h"
#include "pipeline/calibration.h"

namespace graphmill::compression {

/// How far some values are from a weight's own: a squared error, relative to the size of each output channel.
double distortion(const Weight& weight, const Constant& values);

/// For each weight, the squared noise that one unit of distortion causes in the program's outputs. It rounds one weight
/// at a time, and runs a few of the samples on from there.
std::vector<double> sensitivities(const Program& program, const std::vector<Weight>& weights,
                                  const Calibration::Samples& samples, const Progress& progress);

}  // namespace graphmill::compression
