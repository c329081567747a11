#include "eval/interpreter.h"
#include "lower/high_rank.h"
#include "lower/legalise.h"
#include "lower/non_negative.h"
#include "unit/programs.h"

namespace graphmill {

TEST_CASE("a value is non-negative only if no input makes it negative") {
  const auto is_non_negative = [](const std::string& ops) {
    const Program program = program_from("input %i: int32[2]  input %x: fp32[2]  " + ops + "  output %y");
    return lowering::is_non_negative(*program.outputs()[0].value);
  };
  CHECK(is_non_negative("%y = maximum(%i, 0)"));
  CHECK(is_non_negative("%y = abs(%x)"));
  CHECK_FALSE(is_non_negative("%y = maximum(%i, -1)"));
  CHECK_FALSE(is_non_negative("%y = abs(%i)"));  // that of the lowest int32 is itself
}

TEST_CASE("a high rank comes down to the limit that a backend gives") {
  const Ints shape{2, 3, 2, 3, 2, 3};
  const Tensors inputs{Tensor::vector(iota(0, element_count(shape))).cast(DType::Float32)};
  for (const int64_t max_rank : {4, 5}) {
    Program program = program_from(R"(
      input %x: fp32[216]
      %a = reshape(%x, [2, 3, 2, 3, 2, 3])
      %b = transpose(%a, perm=[5, 3, 1, 4, 2, 0])
      %c = neg(%b)
      %y = reshape(%c, [216])
      output %y)");
    const Tensors expected = run(program, inputs);
    const auto objection = [&](const Op& op) { return lowering::exceeds_rank(op, max_rank) ? "too high" : ""; };
    CHECK(legalise(program, {"test", objection, [&](Rewriter& op) { return lowering::reduce_rank(op, max_rank); }}));
    program.body().walk([&](const Op& op) { CHECK(op.result().rank() <= max_rank); });
    CHECK(run(program, inputs) == expected);
  }
}

}  // namespace graphmill
