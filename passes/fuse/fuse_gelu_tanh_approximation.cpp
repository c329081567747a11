#include <numbers>

#include "ops/activation.h"
#include "passes/fuse/spellings.h"
#include "pipeline/pass.h"

namespace graphmill::passes {

/// x * (tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)) + 1) / 2  =>  gelu(x, TANH_APPROXIMATION)
Pass fuse_gelu_tanh_approximation() {
  const std::string slope = fmt::format("{}", std::sqrt(2 / std::numbers::pi));
  const std::string square =
      fmt::format("(mul(0.044715, square(x) | pow(x, 2)) | {})", product_of("x", "x", "0.044715"));
  const std::string cube = fmt::format("mul(0.044715, pow(x, 3) | mul(x, mul(x, x) | square(x))) | mul(x, {})", square);
  const auto with_argument = [](const std::string& argument) {
    return Rewrite{{product_over("x", fmt::format("add(tanh({}), 1)", argument), 2)},
                   [](Match& match) { return ops::gelu({match["x"]}, {{"mode", "TANH_APPROXIMATION"}}); }};
  };
  return rewrite(
      "fuse_gelu_tanh_approximation", "Recognises GELU spelled with tanh.",
      {with_argument(fmt::format("mul({}, add(x, {}))", slope, cube)),
       with_argument(product_of(slope, "x", "add(1, mul(mul(x, 0.044715), x) | mul(0.044715, mul(x, x)))"))});
}

}  // namespace graphmill::passes
