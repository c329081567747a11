#include "passes/fuse/affine.h"
#include "pipeline/pass.h"

namespace graphmill::passes {

/// linear(x, w, b) * scale  =>  linear(x, w * scale, b * scale)
Pass fuse_linear_scale() {
  return folding_pass("fuse_linear_scale",
                      "Folds a factor for each output into the linear layer or constant matmul before it.",
                      {scale_into("linear() | matmul(_, $w)")});
}

}  // namespace graphmill::passes
