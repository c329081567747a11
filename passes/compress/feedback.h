#pragma once

#include <vector>

#include "tensor/product.h"
#include "tensor/tensor.h"

// The mathematics of compensated rounding. It is GPTQ (Frantar et al., 2022) in the form of QuIP's LDLQ (Chee et al.,
// 2023), which needs no inverse.
namespace graphmill::compression {

/// The sum of x xᵀ over a layer's inputs. With it, an error e in one filter changes the layer's results by eᵀ H e.
class Hessian {
 public:
  /// The inputs come in runs of `taps`: the places at which a convolution's filter reads one channel.
  Hessian(int64_t inputs, int64_t taps) : size_(inputs), taps_(taps), lower_(inputs * inputs) {}

  /// Each of the `count` columns is one input.
  void add(const MatrixView& columns, int64_t count);

  /// Rounds filters, one input at a time, and moves the weights of the inputs that remain to make up for each error.
  /// `filters` is float32[outputs, inputs], and `round` is given (output, input, value). It uses up the Hessian.
  void round(const Tensor& filters, const std::function<float(int64_t, int64_t, float)>& round) &&;

 private:
  float& at(int64_t row, int64_t column) { return lower_[std::max(row, column) * size_ + std::min(row, column)]; }
  void regularise();
  /// The matrix with its rows and columns in this order, as L of L D Lᵀ. Empty if it has no such form.
  std::vector<float> factor(const Ints& order);

  int64_t size_;
  int64_t taps_;
  int64_t count_ = 0;
  std::vector<float> lower_;
};

}  // namespace graphmill::compression
