#include <cmath>

#include "api/builtins.h"
#include "convert/convert.h"
#include "eval/compare.h"
#include "eval/samples.h"
#include "ir/text/parser.h"
#include "ops/math.h"
#include "rewrite/sweep.h"
#include "unit/testing.h"

namespace graphmill {
namespace {

Program parsed(const Registry& registry, const std::string& text) {
  return parse_program({text, "test", registry.ops});
}

bool agree(const Tensor& actual, const Tensor& expected) {
  return compare(actual, expected, Tolerance::for_precision(DType::Float32)).fault.empty();
}

TEST_CASE("a comparison is strict about what is not a finite float") {
  const auto floats = [](const std::vector<float>& values) { return Tensor::vector(values); };
  CHECK(agree(floats({NAN, INFINITY, 0.005F, 100}), floats({NAN, INFINITY, 0, 100})));
  CHECK_FALSE(agree(floats({0.02F, 100}), floats({0, 100})));
  CHECK_FALSE(agree(floats({NAN}), floats({1})));
  CHECK_FALSE(agree(floats({1}), floats({NAN})));
  CHECK_FALSE(agree(floats({1e38F}), floats({INFINITY})));
  CHECK_FALSE(agree(floats({1, 2}), floats({1, 2}).reshaped({1, 2})));
  CHECK_FALSE(agree(Tensor::scalar(INT64_MAX - 1), Tensor::scalar(INT64_MAX)));
  CHECK(agree(Tensor::scalar<std::int32_t>(-7), Tensor::scalar<int64_t>(-7)));
}

TEST_CASE("sizes are found that the file does not relate") {
  const Registry registry;
  const Program program = parsed(registry, R"(
input %now: fp32[sequence, 4]
input %cache: fp32[past, 4]
input %mask: fp32[total, 4]
input %image: fp32[1, 1, height, width]
%all = concat(%cache, %now, axis=0)
%masked = mul(%all, %mask)
%tiles = space_to_depth(%image, block_size=32)
output masked = %masked
output tiles = %tiles)");
  const std::vector<Sizes> found = sample_sizes(program, program.symbols());
  CHECK(found.size() == 3);
  for (const Sizes& sizes : found) {
    CHECK((sizes.at("total") == sizes.at("past") + sizes.at("sequence") || sizes.at("total") == 1));
    CHECK(sizes.at("height") % 32 + sizes.at("width") % 32 == 0);
    CHECK(sizes.at("height") * sizes.at("width") > 0);
  }
  CHECK(found[0].at("total") > 1);
}

TEST_CASE("made-up inputs suit the ops that read them") {
  const Registry registry;
  const Program program = parsed(registry, R"(
input %table: fp32[5, 2]
input %ids: int64[200]
input %attention_mask: int64[20, 6]
input %lengths: int64[200]
input %steps: fp32[7, 200]
%narrow = cast(%ids, dtype="int32")
%rows = gather(%table, %narrow, axis=0)
%flipped = reverse_sequence(%steps, %lengths)
output rows = %rows
output flipped = %flipped)");
  const Tensors inputs = sample_inputs(program, {}, {});
  const auto distinct = [&](std::size_t input) {
    const Ints values = inputs[input].values<int64_t>();
    return std::set(values.begin(), values.end());
  };
  CHECK(distinct(1) == std::set<int64_t>{0, 1, 2, 3, 4});
  CHECK(distinct(2) == std::set<int64_t>{0, 1});
  CHECK(distinct(3) == std::set<int64_t>{1, 2, 3, 4, 5, 6, 7});
  CHECK(inputs == sample_inputs(program, {}, {}));
  CHECK(inputs != sample_inputs(program, {}, {.seed = 1}));
}

TEST_CASE("verification names a pass that is wrong on purpose, and writes nothing") {
  Registry registry = builtin_registry();
  registry.passes.add({"sine_is_tangent", "", {}, [](Program& program, const Settings&, const Context&) {
                         return rewrite_each(
                             program, [](Rewriter& op) { return op->is(ops::sin) ? ops::tan(op["x"]) : Expr(); });
                       }});
  registry.pipelines.add({"wrong", "", {"fuse_silu", "sine_is_tangent", "dead_code_elimination"}});
  const Scratch scratch;
  const Path output = scratch / "out.mlpackage";
  Conversion conversion(registry, {.output = output, .pipeline = "wrong", .flags = {{"verify", true}}}, {});
  CHECK_THROWS_WITH(conversion.run(parsed(registry, R"(
input %x: fp32[batch, 8]
%gate = sigmoid(%x)
%gated = mul(%x, %gate)
%wave = sin(%gated)
%y = neg(%wave)
output y = %y)")),
                    ContainsSubstring("caused by the pass sine_is_tangent"));
  const Verification found = conversion.report().verification.value_or(Verification());
  CHECK(found.departure.value_or(Divergence()).value == "wave");
  CHECK(is_empty(scratch.folder()));
}

}  // namespace
}  // namespace graphmill
