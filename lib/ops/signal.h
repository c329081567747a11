#pragma once

#include "ir/op_def.h"

// Fourier transforms. The last axis of a signal has 1 element if it is real, and 2 if it is complex.
namespace graphmill::ops {

/// (x, length?) with `axis`, `inverse` and `onesided`, as ONNX's DFT. The signal is cut or padded to `length`. A
/// one-sided transform has the first length / 2 + 1 frequencies, and its inverse is real.
extern const OpDef dft;

void add_signal_ops(OpTable& table);

}  // namespace graphmill::ops
