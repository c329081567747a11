#include "api/builtins.h"
#include "lower/legalise.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "unit/programs.h"

namespace graphmill {
namespace {

struct Unreadable : Constant::Source {
  void read(int64_t, int64_t, std::byte*) const override { fail("cannot read weights.bin"); }
};

Constant unreadable(DType dtype, Ints shape) { return {dtype, std::move(shape), std::make_shared<Unreadable>()}; }

/// A program of one op, on an input of this shape.
Program program_of(const Shape& shape, const std::function<Expr(const Expr&)>& build) {
  Program program;
  Builder builder(program);
  program.set_outputs({{"y", build(builder.use(&program.add_input("x", {DType::Float32, shape}))).get()}});
  return program;
}

/// What follows the op's name in the refusal of an `erf`, which has no decomposition.
void check_refusal(const std::function<Objection()>& objection, const std::string& expected,
                   const OpDef::Decomposition& lower = {}) {
  Program program = program_from("input %x: fp32[2]  %a = abs(%x)  %y = erf(%a) @ Erf \"last\"  output %y");
  const Legality legality{"test", [&](const Op& op) { return op.is(ops::erf) ? objection() : Objection(); }, lower};
  CHECK_THROWS_WITH(legalise(program, legality), "1 op cannot be written as test\n  Erf x1, at last: " + expected);
}

struct Backends {
  Legality legality_of(const std::string& name, const Attributes& given = {}) {
    const Backend& backend = registry.backends.get(name);
    for (const auto& [flag, value] : given) flags.set(flag, value);
    return backend.legality(context);
  }

  Registry registry = builtin_registry();
  Log log;
  Settings flags{registry.all_flags()};
  Context context{registry.ops, log, flags};
};

}  // namespace

TEST_CASE("a refusal suggests cutting the model only if the objection has no way out") {
  const std::string cut = "; cut the model before it with --output a";
  check_refusal([] { return Objection("too old", "use --new"); }, "too old; use --new");
  check_refusal([] { return Objection("odd; very odd"); }, "odd; very odd" + cut);
  check_refusal([]() -> Objection { throw ObjectionError({"thrown", "catch it"}); }, "thrown; catch it");
  check_refusal([]() -> Objection { throw NotKnown("needs a size", "give it"); }, "needs a size; give it");
}

TEST_CASE("backends say which target they need") {
  Backends backends;
  const Program attention =
      program_of({1, 2, 4}, [](const Expr& x) { return ops::scaled_dot_product_attention(x, x, x); });
  const Objection coreml = backends.legality_of("program", {{"target", "iOS16"}}).objection(*attention.body().first());
  CHECK(coreml.cause == "Core ML has it from iOS18 on");
  CHECK(coreml.way_out == "convert with --target iOS18");
  CHECK(coreml.target_needed == "iOS18");

  const Program gelu = program_of({2}, [](const Expr& x) { return ops::gelu(x); });
  const Objection onnx = backends.legality_of("onnx", {{"opset", 13}}).objection(*gelu.body().first());
  CHECK(onnx.cause == "opset 13 has no such Gelu");
  CHECK(onnx.way_out == "use --opset 20");
  CHECK(onnx.target_needed == "opset 20");
}

TEST_CASE("compression stops for a target that is needed, whatever the words of the objection") {
  Backends backends;
  const Pass& pass = backends.registry.passes.get("linear_quantize_weights");
  const auto compress = [&](const Objection& objection) {
    Program program = program_of({1, 64}, [](const Expr& x) {
      return ops::linear(x, Tensor::of({64, 64}, iota(0, 4096)).cast(DType::Float32));
    });
    backends.context.objection = [&](const Op& op) { return op.is(ops::linear) ? Objection() : objection; };
    pass.run(program, Settings(pass.options), backends.context);
    return op_names(program);
  };
  CHECK(compress({}) == "dequantize linear");
  CHECK(compress({"never", "not even with --force"}) == "linear");
  CHECK_THROWS_WITH(compress({"too old", "upgrade", "version 2"}), ContainsSubstring("too old; upgrade"));
}

TEST_CASE("a weight that cannot be read is no objection") {
  Backends backends;
  const auto failed_read = ContainsSubstring("cannot read weights.bin");
  const auto refusal = ContainsSubstring("cannot be written");

  // Core ML looks at constant indices to decide on a gather, and at the slopes to lower a prelu.
  Program gather = program_of({4}, [](const Expr& x) { return gathered(x, unreadable(DType::Int64, {100}), 0); });
  CHECK_THROWS_WITH(legalise(gather, backends.legality_of("program")), failed_read && !refusal);
  Program prelu = program_of({100}, [](const Expr& x) { return ops::prelu(x, unreadable(DType::Float32, {100})); });
  CHECK_THROWS_WITH(legalise(prelu, backends.legality_of("program")), failed_read && !refusal);
}

TEST_CASE("an error of the backend's own does not keep an op in float32") {
  Backends backends;
  backends.flags.set("precision", "float16");
  backends.context.objection = [](const Op&) -> Objection { fail("the backend is broken"); };
  const Pass& pass = backends.registry.passes.get("add_fp16_cast");
  Program program = program_of({2}, [](const Expr& x) { return ops::relu(x); });
  CHECK_THROWS_WITH(pass.run(program, Settings(pass.options), backends.context), ContainsSubstring("is broken"));
}

TEST_CASE("objections may be plain strings, and a lowering may throw a plain error") {
  const Program program = program_from("input %x: fp32[2]  %y = abs(%x)  output %y");
  const Op& op = *program.body().first();
  const Legality by_string{.objection = [](const Op& each) { return "no " + each.name(); }};
  const Legality by_pointer{.objection = [](const Op&) { return ""; }};
  const std::string kept = by_string.objection(op);
  CHECK(kept == "no abs");
  CHECK(fmt::format("{:>8}", by_string.objection(op)) == "  no abs");
  CHECK(by_pointer.objection(op).empty());

  const auto lower = [](Rewriter&) -> Exprs { fail("not today"); };
  check_refusal([] { return "no"; }, "not today; cut the model before it with --output a", lower);
  Program silu = program_from("input %x: fp32[2]  %y = silu(%x)  output %y");
  legalise(silu, {"test", [](const Op& each) { return each.is(ops::silu) ? "no" : ""; }, lower});
  CHECK(op_names(silu) == "sigmoid mul");
}

}  // namespace graphmill
