#include "ir/verifier.h"
#include "lower/legalise.h"
#include "ops/algebra.h"
#include "rewrite/pattern.h"
#include "unit/programs.h"

namespace graphmill {
namespace {

bool matches(const Pattern& pattern, const std::string& ops) {
  const Program program = program_from("input %x: fp32[2]  input %z: fp32[2]  " + ops + "  output %y");
  return pattern.match(*program.outputs().back().value->producer(), [](const auto&) { return true; });
}

Legality all_but(const Texts& refused) {
  return {"test", [=](const Op& op) { return contains(refused, op.name()) ? "not here" : ""; }};
}

}  // namespace

TEST_CASE("the matcher knows commutative operands and repeated names") {
  CHECK(matches("mul(x, sigmoid(x))", "%s = sigmoid(%x)  %y = mul(%s, %x)"));
  CHECK_FALSE(matches("mul(x, sigmoid(x))", "%s = sigmoid(%x)  %y = mul(%s, %z)"));
  CHECK_FALSE(matches("sub(x, sigmoid(x))", "%s = sigmoid(%x)  %y = sub(%s, %x)"));
}

TEST_CASE("an inner value with other readers matches only where the pattern allows") {
  const std::string shared = "%s = sigmoid(%x)  %y = mul(%s, %x)  output %s";
  CHECK_FALSE(matches("mul(x, sigmoid(x))", shared));
  CHECK(matches("mul(x, sigmoid*(x))", shared));
  CHECK(matches("mul(s: sigmoid(x), s)", "%s = sigmoid(%x)  %y = mul(%s, %s)"));
}

TEST_CASE("a number matches to the precision of its type, and never raises the rank") {
  CHECK(matches("real_div(x, 1.4142135623730951)", "%y = real_div(%x, 1.4142135)"));
  CHECK_FALSE(matches("real_div(x, 1.4142135623730951)", "%y = real_div(%x, 1.4142)"));
  CHECK_FALSE(matches("mul(x, 0.5)", "%y = mul(%x, fp32[1, 1] [0.5])"));
}

TEST_CASE("patterns have alternatives, optional ops and absent operands") {
  CHECK(matches("exp(neg?(abs(x) | relu(x)))", "%a = relu(%x)  %y = exp(%a)"));
  CHECK(matches("clip(x, $low, none)", "%y = clip(%x, 0.0)"));
  CHECK_FALSE(matches("clip(x, $low, none)", "%y = clip(%x, 0.0, 1.0)"));
  CHECK_THROWS_WITH(Pattern("add(x"), ContainsSubstring("malformed"));
}

TEST_CASE("a rewrite that declines leaves no trace, and one that fires is followed up") {
  Program program = program_from("input %x: fp32[2]  %a = neg(%x)  %b = neg(%a)  %y = abs(%b)  output %y");
  const auto declines = [](Match& match) {
    ops::exp(match["x"]);
    return Expr();
  };
  CHECK_FALSE(apply_everywhere(program, {{"neg(x)", declines}}));
  CHECK(op_names(program) == "neg neg abs");
  CHECK(apply_everywhere(program, {{"abs(neg(x))", [](Match& match) { return ops::abs(match["x"]); }}}));
  CHECK(op_names(program) == "abs");
  CHECK(program.outputs()[0].value->name == "y");
  check_program(program);
}

TEST_CASE("legalise lowers before it decomposes, and folds what an op needs constant") {
  Program program =
      program_from("input %x: fp32[2]  %two = add(fp32[] [1.0], 1.0)  %a = pow(%x, %two)  %y = silu(%a)  output %y");
  Legality legality = all_but({"silu", "pow"});
  legality.lower = [](Rewriter& op) { return op->is(ops::pow) && op->real("y") == 2 ? ops::square(op["x"]) : Expr(); };
  CHECK(legalise(program, legality));
  CHECK(op_names(program) == "square sigmoid mul");
}

TEST_CASE("legalise names every refused op in one error, but not dead ones") {
  Program program = program_from(R"(
    input %x: fp32[2]
    %dead = sin(%x)
    %a = "Rope"(%x) : fp32[2] @ Rope "first"
    %b = "Rope"(%a) : fp32[2] @ Rope "second"
    %y = erf(%b) @ Erf "last"
    output %y)");
  CHECK_THROWS_WITH(legalise(program, all_but({"erf", "sin"})),
                    "2 ops cannot be written as test\n"
                    "  Rope x2, first at first: no definition; replace it with a rule (docs/reference/rules.md)\n"
                    "  Erf x1, at last: not here; cut the model before it with --output b");
}

}  // namespace graphmill
