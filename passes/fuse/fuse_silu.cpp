#include "ops/activation.h"
#include "pipeline/pass.h"

namespace graphmill::passes {

/// x * sigmoid(x)  =>  silu(x)
Pass fuse_silu() {
  return rewrite(
      "fuse_silu", "Recognises SiLU, also called swish.",
      {{"mul(x, sigmoid(x)) | real_div(x, add(exp(neg(x)), 1))", [](Match& match) { return ops::silu(match["x"]); }}});
}

}  // namespace graphmill::passes
