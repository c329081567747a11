#pragma once

#include "frontends/tflite/model_file.h"
#include "ir/builder.h"

// The types, the elements and the quantisation of TFLite's tensors.
namespace graphmill::from_tflite {

/// That of each part, for complex numbers. Refuses strings and handles.
DType dtype_of(const tflite::Tensor& tensor);
bool is_complex(const tflite::Tensor& tensor);
/// Exact for an input, and only a hint for any other tensor.
Type declared_type(const tflite::Tensor& tensor);

/// Nothing unless it is constant. Complex numbers get a last axis for their two parts.
std::optional<Constant> stored_elements(const ModelFile& file, const tflite::Tensor& tensor);

/// Whether its integers stand for real numbers: scale * (integer - zero point).
bool is_quantised(const tflite::Tensor& tensor);
/// `graph` has the tensors that hold the scales of blocks.
Expr dequantised(const Expr& integers, const tflite::Tensor& tensor, const ModelFile& file,
                 const tflite::SubGraph& graph);
Expr quantised(const Expr& reals, const tflite::Tensor& tensor);

}  // namespace graphmill::from_tflite
