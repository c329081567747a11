#include "api/builtins.h"
#include "convert/convert.h"
#include "ir/text/printer.h"
#include "unit/programs.h"
#include "unit/testing.h"

namespace graphmill {
namespace {

constexpr std::string_view wave = R"(
input %x: fp32[batch, 8]
%wave = sin(%x)
%left = slice_by_index(%wave, begin=[0], end=[4], axes=[1])
%right = slice_by_index(%wave, begin=[4], end=[8], axes=[1])
%y = add(%left, %right)
output y = %y)";

TEST_CASE("the replay that finds the pass at fault sees all that the run saw") {
  Registry registry = builtin_registry();
  Texts seen;
  registry.passes.add({"witness", "", {}, [&](Program& program, const Settings&, const Context& context) {
                         seen.push_back(fmt::format("{} {}", context.is_after_legalise, print_program(program)));
                         return false;
                       }});
  // Only its writer is wrong, so the replay goes through every pass.
  Backend backend = registry.backends.get("mil");
  backend.legality = [](const Context&) {
    return Legality{.objection = [](const Op& op) { return op.name() == "split" ? "it has no split" : ""; }};
  };
  backend.passes = {"witness", "legalise", "cleanup", "witness"};
  backend.write = [](const Program&, const Path& output, const Context&) {
    write_file(output, "input %x: fp32[batch, 8]\noutput y = %x");
  };
  registry.backends.add(backend);

  const Scratch scratch;
  Conversion conversion(registry, {.output = scratch / "out.mil", .flags = {{"verify", true}}}, {});
  CHECK_THROWS_WITH(conversion.run(program_from(wave)), ContainsSubstring("right after every pass"));
  REQUIRE(seen.size() == 4);
  CHECK(sublist(seen, 2) == sublist(seen, 0, 2));
  CHECK(seen[1].starts_with("true"));
  CHECK_THAT(seen[1], !ContainsSubstring("split"));
}

TEST_CASE("nothing is written if an input or the old output changes during the conversion") {
  Registry registry = builtin_registry();
  const Scratch scratch;
  Path meddled;
  registry.passes.add({"meddle", "", {}, [&](Program&, const Settings&, const Context&) {
                         write_file(meddled, fmt::format("{}\n// mine", wave));
                         return false;
                       }});
  registry.pipelines.add({"meddling", "", {"meddle"}});
  Request request{.source = {scratch.write("in.mil", wave)}, .to = "pytorch", .output = scratch / "package"};
  convert(registry, request);
  request.pipeline = "meddling";

  meddled = request.source.model;
  CHECK_THROWS_WITH(convert(registry, request), ContainsSubstring("in.mil was changed while being read"));
  meddled = request.output / "train.py";
  CHECK_THROWS_WITH(convert(registry, request), ContainsSubstring("train.py was added"));
  CHECK(exists(meddled));
}

TEST_CASE("a frontend has flags of its own") {
  Registry registry = builtin_registry();
  const auto load_sized = [](const Path&, InputShapes&, const ImportContext& context) {
    return program_from(fmt::format("input %x: fp32[{}]\noutput %x", context.flags.integer("width")));
  };
  registry.frontends.add({.name = "sized", .load = load_sized, .flags = {{"width", 2}}});
  CHECK(load(registry, {"none", "sized"}, {}).inputs()[0]->shape() == Shape{2});
  CHECK(load(registry, {.model = "none", .from = "sized", .flags = {{"width", "3"}}}, {}).inputs()[0]->shape() ==
        Shape{3});

  const Scratch scratch;
  const Report report =
      convert(registry, {.source = {"none", "sized"}, .output = scratch / "out.mil", .flags = {{"width", 5}}});
  CHECK(report.inputs[0].type.shape() == Shape{5});
  CHECK(report.warnings.empty());
}

TEST_CASE("a conversion starts again once for each flag that a pass asks for") {
  Registry registry = builtin_registry();
  int runs = 0;
  registry.passes.add({"insist", "", {}, [&](Program&, const Settings&, const Context&) -> bool {
                         ++runs;
                         throw Retry("it is no use", {{"scan-weights", true}}, "starting again");
                       }});
  registry.pipelines.add({"stubborn", "", {"insist"}});
  const Scratch scratch;
  Conversion conversion(
      registry, {.source = {scratch.write("in.mil", wave)}, .output = scratch / "out.mil", .pipeline = "stubborn"}, {});
  CHECK_THROWS_WITH(conversion.run(), ContainsSubstring("it is no use"));
  CHECK(runs == 2);
  CHECK(conversion.report().notes == Texts{"starting again"});
}

}  // namespace
}  // namespace graphmill
