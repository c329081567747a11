#include "passes/fuse/affine.h"
#include "pipeline/pass.h"

namespace graphmill::passes {

/// conv(x, w, b) * scale  =>  conv(x, w * scale, b * scale)
Pass fuse_conv_scale() {
  return folding_pass("fuse_conv_scale", "Folds a factor for each channel into the conv or conv_transpose before it.",
                      {scale_into("conv() | conv_transpose()")});
}

}  // namespace graphmill::passes
