#include <numbers>

#include "ops/activation.h"
#include "passes/fuse/passes.h"
#include "passes/fuse/spellings.h"

namespace graphmill::passes {

/// x * (tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)) + 1) / 2  =>  gelu(x, TANH_APPROXIMATION)
Pass fuse_gelu_tanh_approximation() {
  const std::string slope = fmt::format("{}", std::sqrt(2 / std::numbers::pi));
  const std::string square =
      fmt::format("(mul(0.044715, square(x) | pow(x, 2)) | {})", product_of("x", "x", "0.044715"));
  const std::string cube = fmt::format("mul(0.044715, pow(x, 3) | mul(x, mul(x, x) | square(x))) | mul(x, {})", square);
  const std::string step = fmt::format("add(tanh(mul({}, add(x, {})) | {}), 1)", slope, cube,
                                       product_of(slope, "x", fmt::format("add({}, 1)", square)));
  return rewrite("fuse_gelu_tanh_approximation", "Recognises GELU spelled with tanh.",
                 {{{product_over("x", step, 2)},
                   [](Match& match) { return ops::gelu({match["x"]}, {{"mode", "TANH_APPROXIMATION"}}); }}});
}

}  // namespace graphmill::passes
