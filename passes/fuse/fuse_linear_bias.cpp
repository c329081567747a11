#include "passes/fuse/affine.h"
#include "pipeline/pass.h"

namespace graphmill::passes {

/// linear(x, w, b) + shift  =>  linear(x, w, b + shift)
Pass fuse_linear_bias() {
  return folding_pass("fuse_linear_bias", "Folds a term for each output into the linear layer before it.",
                      {shift_into("linear()")});
}

}  // namespace graphmill::passes
