#include <numbers>

#include "ops/activation.h"
#include "passes/fuse/spellings.h"
#include "pipeline/pass.h"

namespace graphmill::passes {

/// x * (erf(x / sqrt(2)) + 1) / 2  =>  gelu(x)
Pass fuse_gelu_exact() {
  const auto erf_of = [](std::string_view x) { return fmt::format("erf({})", divided(x, std::numbers::sqrt2)); };
  const std::string step = fmt::format("add({}, 1) | sub(1, {})", erf_of("x"), erf_of("neg(x)"));
  const std::string formula =
      fmt::format("{} | mul(x, add(mul({}, 0.5), 0.5))", product_over("x", step, 2), erf_of("x"));
  return rewrite("fuse_gelu_exact", "Recognises GELU spelled with erf.",
                 {{{formula}, [](Match& match) { return ops::gelu(match["x"]); }}});
}

}  // namespace graphmill::passes
