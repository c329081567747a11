#pragma once

#include "ir/op_def.h"

// Fourier transforms. The last axis of a signal has 1 element if it is real, and 2 if it is complex.
namespace graphmill::ops {

/// (x, length?) with `axis`, `inverse` and `onesided`, as ONNX's DFT. The signal is cut or padded to `length`. A
/// one-sided transform has the first length / 2 + 1 frequencies, and its inverse is real.
extern const OpDef dft;

/// For decompositions: the cosines and the sines of 2π · row · column / length, as [rows, columns].
Exprs fourier_basis(Builder& builder, const Dim& rows, const Dim& columns, const Dim& length, DType dtype);

void add_signal_ops(OpTable& table);

}  // namespace graphmill::ops
