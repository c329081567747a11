#include "passes/fuse/affine.h"
#include "pipeline/pass.h"

namespace graphmill::passes {

/// batch_norm(linear(x, w, b))  =>  linear(x, w * scale, b * scale + shift)
Pass fuse_linear_batchnorm() {
  return folding_pass("fuse_linear_batchnorm", "Folds a batch norm into the linear layer before it.",
                      {batch_norm_into("linear()")});
}

}  // namespace graphmill::passes
