// Code as it was written against version 0.1.0 of the library. It must go on compiling and working.

#include "api/graphmill.h"
#include "lower/legalise.h"
#include "ops/activation.h"
#include "unit/testing.h"

namespace graphmill {
namespace {

Program load_gelu(const Path& model, InputShapes& shapes, const Context& context) {
  context.note_side_file(Path(model) += ".side");
  Program program;
  Builder builder(program);
  const Expr x = builder.use(&shapes.add_input(program, "x", {DType::Float32, Shape{1, 3, 2, 2}}));
  program.set_outputs({{"y", ops::gelu(x).get()}});
  program.metadata["graphmill.image.x"] =
      R"({"colours": "BGR", "channels_last": false, "scale": 1, "mean": [0], "deviation": [1]})";
  return program;
}

Backend listing_backend() {
  return {
      .name = "listing",
      .extension = ".txt",
      .model_defaults = [](const Program&) { return Attributes(); },
      .legality =
          [](const Context&) {
            return Legality{.objection = [](const Op& op) { return op.is(ops::gelu) ? "it has no gelu" : ""; }};
          },
      .legalise =
          [](Program& program, const Legality& legality, const Settings& options, const Context& context) {
            const std::string objection = context.objection(*program.body().first());
            program.metadata["objection"] = objection + options.text("mark");
            return legalise(program, legality);
          },
      .legalise_options = {{"mark", "!"}},
      .write =
          [](const auto& program, const Path& output, const Context&) {
            std::string text = program.metadata.at("objection") + program.metadata.at("graphmill.image.x");
            program.body().walk([&](const Op& op) { text += " " + op.name(); });
            write_file(output, text);
          },
  };
}

TEST_CASE("a frontend and a backend that were written against the first release still work") {
  Registry registry = builtin_registry();
  registry.frontends.add({"gelu", "", [](const Path&, std::string_view) { return false; }, load_gelu});
  registry.backends.add(listing_backend());
  registry.pipelines.add({"mine", "", {Mention("dead_code_elimination")}});
  const Scratch scratch;
  const Source source{scratch.write("model", ""), "gelu"};
  const Report report = convert(registry, {source, "listing", scratch / "out.txt", "mine"});
  CHECK_THAT(read_file(report.output),
             ContainsSubstring("it has no gelu!") && ContainsSubstring("BGR") && ContainsSubstring(" erf"));
  const auto& [name, type] = report.outputs.at(0);
  CHECK(fmt::format("{}: {}", name, type) == "y: fp32[1, 3, 2, 2]");
  CHECK(contains(report.sources, scratch / "model.side"));

  std::vector<Path> side_files;
  const Log log;
  const Settings flags(registry.all_flags());
  const Program program = load(registry.frontends.get("gelu"), source, Context{registry.ops, log, flags}, &side_files);
  CHECK(side_files.size() == 1);
  registry.backends.get("mil").write(program, scratch / "direct.mil", {registry.ops, log, flags});
  CHECK(read_file(scratch / "direct.mil") == print_program(program));
  const std::optional<Departure> departure = Verification().departure;
  CHECK(!departure);
}

}  // namespace
}  // namespace graphmill
