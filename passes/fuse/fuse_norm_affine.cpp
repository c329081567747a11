#include "passes/fuse/affine.h"
#include "pipeline/pass.h"

namespace graphmill::passes {

/// layer_norm(x) * gamma + beta  =>  layer_norm(x, gamma, beta)
Pass fuse_norm_affine() {
  return folding_pass("fuse_norm_affine",
                      "Folds constant factors and terms into the gamma and beta of the norm before them.",
                      {scale_into("batch_norm() | instance_norm() | group_norm() | layer_norm() | rms_norm()"),
                       shift_into("batch_norm() | instance_norm() | group_norm() | layer_norm()")});
}

}  // namespace graphmill::passes
