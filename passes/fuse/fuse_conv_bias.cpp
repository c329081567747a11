#include "passes/fuse/affine.h"
#include "pipeline/pass.h"

namespace graphmill::passes {

/// conv(x, w, b) + shift  =>  conv(x, w, b + shift)
Pass fuse_conv_bias() {
  return folding_pass("fuse_conv_bias", "Folds a term for each channel into the conv or conv_transpose before it.",
                      {shift_into("conv() | conv_transpose()")});
}

}  // namespace graphmill::passes
