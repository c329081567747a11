#include "passes/fuse/affine.h"
#include "pipeline/pass.h"

namespace graphmill::passes {

/// batch_norm(conv(x, w, b))  =>  conv(x, w * scale, b * scale + shift)
Pass fuse_conv_batchnorm() {
  return folding_pass("fuse_conv_batchnorm", "Folds a batch norm into the conv or conv_transpose before it.",
                      {batch_norm_into("conv() | conv_transpose()")});
}

}  // namespace graphmill::passes
