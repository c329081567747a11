#include "eval/interpreter.h"
#include "ir/verifier.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/shaping.h"
#include "unit/programs.h"

namespace graphmill {
namespace {

std::string output_type(std::string_view text) {
  return format_as(program_from(text).outputs()[0].value->type().without_local_dims());
}

}  // namespace

TEST_CASE("a shape chain resolves with a dynamic batch") {
  CHECK(output_type(R"(
    input %x: fp32[batch, 8, 4, 4]
    %shape = shape(%x)
    %batch = gather(%shape, 0)
    %first = expand_dims(%batch, [0])
    %sizes = concat(%first, [8, -1], axis=0)
    %y = reshape(%x, %sizes)
    output %y)") == "fp32[batch, 8, 16]");
}

TEST_CASE("a loop variable's type widens to what any iteration can give") {
  CHECK(output_type(R"(
    input %x: fp32[2, 3]
    %y = for_loop(trips=2, %x) { (%i, %rows)
      %more = concat(%rows, %x, axis=0)
      return bool[] [true], %more
    }
    output %y)") == "fp32[?, 3]");
}

TEST_CASE("ops after an opaque one load with unknown types") {
  CHECK(output_type(R"(input %x: fp32[2]  %a = "custom"(%x)  %y = relu(%a)  output %y)") == "?");
}

TEST_CASE("the builder folds small constants, and computes symbolic sizes at run time") {
  Program program;
  Builder builder(program);
  const Expr x = builder.use(&program.add_input("x", {DType::Float32, Shape{Dim(Symbol{"n"}), Dim(Symbol{"m"})}}));
  CHECK(ops::relu(builder.scalar(2, DType::Float32) * 3)->scalar() == 6);
  CHECK(program.body().op_count() == 0);

  program.set_outputs({{"y", size_value(builder, x.dim(0) * x.dim(1) / 4 + 1).get()}});
  check_program(program);
  CHECK(run(program, Tensor(DType::Float32, {3, 5}))[0].item<int64_t>() == 4);
}

TEST_CASE("the verifier finds a use before its definition, and a stale type") {
  Program program = program_from("input %x: fp32[2]  %a = relu(%x)  %b = exp(%a)  output %b");
  Op& first = *program.body().first();
  SECTION("order") {
    program.body().insert(program.body().remove(first), nullptr);
    CHECK_THROWS_WITH(check_program(program), ContainsSubstring("\"a\" is read where it is not defined"));
  }
  SECTION("type") {
    first.result().set_type({DType::Float32, Shape{3}});
    CHECK_THROWS_WITH(check_program(program), ContainsSubstring("imply [fp32[2]]"));
  }
}

TEST_CASE("a deep program is built, copied, run and freed without recursion") {
  Program program;
  Builder builder(program);
  Expr x = builder.use(&program.add_input("x", Type::scalar(DType::Int32)));
  constexpr int depth = 20'000;
  for (int i = 0; i < depth; ++i) x = x + 1;
  program.set_outputs({{"y", x.get()}});
  CHECK(run(clone(program), Tensor::scalar(5))[0].item<int>() == depth + 5);
}

TEST_CASE("the interpreter checks inputs against their dimensions") {
  const Program program =
      program_from("dim n = 1..4  input %a: fp32[n]  input %b: fp32[n]  %y = add(%a, %b)  output %y");
  const auto zeros = [](int64_t size) { return Tensor(DType::Float32, {size}); };
  CHECK_THROWS_WITH(run(program, {zeros(2), zeros(1)}), ContainsSubstring("1 here, but 2 elsewhere"));
  CHECK_THROWS_WITH(run(program, {zeros(5), zeros(5)}), ContainsSubstring("input \"a\""));
}

TEST_CASE("an op that runs in parts is rounded to float16 once") {
  const Program program = program_from("input %x: fp16[2]  %y = rms_norm(%x)  output %y");
  const Tensor x = Tensor::vector<float>({1000, -1000}).cast(DType::Float16);  // their squares overflow
  CHECK(run(program, x)[0].values<float>() == std::vector<float>{1, -1});
}

}  // namespace graphmill
