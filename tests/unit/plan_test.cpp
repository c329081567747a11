#include "pipeline/plan.h"

#include "unit/testing.h"

namespace graphmill {
namespace {

struct Planner {
  Planner() {
    for (const char* name : {"tidy", "fuse", "cast", "extra"}) passes.add({name, "", {{"size", 1}}});
  }

  /// The stages, divided by bars.
  std::string stages(const Recipe& recipe) {
    plan = resolve(recipe, defaults, passes, log);
    const auto names = [](const PassPipeline& stage) {
      return fmt::format("{}", fmt::join(map(stage.steps, [](const auto& step) { return step.pass.name; }), " "));
    };
    return fmt::format("{}", fmt::join(map(plan.stages, names), " | "));
  }

  Catalogue<Pass> passes{"pass"};
  Defaults defaults{{"tidy"}, {"tidy", "fuse"}, {"legalise", "tidy", "cast"}, {}, {"legalise"}};
  Recipe standard{.passes = {"tidy", "fuse"}};
  Texts warnings;
  Log log{[this](Log::Level, const std::string& message) { warnings.push_back(message); }};
  Plan plan;
};

PassRef typed(const char* name) { return {name, "file:1:1"}; }

}  // namespace

TEST_CASE_METHOD(Planner, "a skipped pass is skipped in all three stages") {
  CHECK(stages(standard) == "tidy | tidy fuse | legalise tidy cast");
  standard.skips = {typed("common::TIDY")};
  CHECK(stages(standard) == " | fuse | legalise cast");
}

TEST_CASE_METHOD(Planner, "a pass that the main pipeline leaves out runs only where the user lists it") {
  CHECK(stages({}) == " |  | legalise cast");
  CHECK(stages({.backend = Recipe::Passes{typed("tidy")}}) == " |  | legalise tidy");
}

TEST_CASE_METHOD(Planner, "a backend's skips yield to the user") {
  defaults.skips = {"fuse"};
  CHECK(stages(standard) == "tidy | tidy | legalise tidy cast");
  CHECK(stages({.passes = {typed("fuse")}}) == " | fuse | legalise cast");
}

TEST_CASE_METHOD(Planner, "an insertion goes before the first run or after the last") {
  standard.insertions = {{typed("extra"), typed("tidy"), false}, {typed("fuse"), typed("tidy"), true}};
  CHECK(stages(standard) == "extra tidy | tidy fuse | legalise tidy fuse cast");
}

TEST_CASE_METHOD(Planner, "an option holds wherever its pass runs, and the later one wins") {
  standard.options = {{typed("tidy"), "size", 5}, {typed("tidy"), "size", "7"}};
  stages(standard);
  CHECK(plan.stages[0].steps[0].options.integer("size") == 7);
  CHECK(plan.stages[2].steps[1].options.integer("size") == 7);
}

TEST_CASE_METHOD(Planner, "an option warns for a skipped pass, and fails for one in no stage") {
  standard.skips = {typed("fuse")};
  standard.options = {{typed("fuse"), "size", 5}};
  stages(standard);
  CHECK(warnings == Texts{"file:1:1: fuse is skipped, so its option size does nothing"});
  standard.options = {{typed("extra"), "size", 5}};
  CHECK_THROWS_WITH(stages(standard), ContainsSubstring("file:1:1: extra is in no stage"));
  CHECK_THROWS_WITH(stages({.skips = {typed("legalise")}}), ContainsSubstring("cannot be skipped"));
}

TEST_CASE_METHOD(Planner, "names ignore case, and a deprecated one warns with the new name") {
  passes.add_alias({"join", "fuse"});
  passes.add_alias({.name = "melt", .target = "fuse", .is_deprecated = true});
  CHECK(passes.get("JOIN", log).name == "fuse");
  CHECK(warnings.empty());
  CHECK(passes.get("Melt", log).name == "fuse");
  CHECK(warnings == Texts{"the pass name melt is deprecated; use fuse"});
  CHECK_THROWS_WITH(passes.get("fuze"),
                    "unknown pass \"fuze\" (did you mean \"fuse\"?); choose from: tidy, fuse, cast, extra");
}

TEST_CASE("a pass that found nothing runs again only after a change") {
  std::string runs;
  const auto step = [&](const std::string& name, bool changes) {
    const auto run = [&runs, name, changes](Program&, const Settings&, const Context&) {
      runs += name;
      return changes;
    };
    return PassPipeline::Step{{.name = name, .run = run}};
  };
  const PassPipeline::Step idle = step("i", false);
  const PassPipeline::Step busy = step("B", true);
  Program program;
  int records = 0;
  PassPipeline{"main", {idle, idle, busy, busy, idle, idle}}.run(program, {OpTable(), Log(), Settings()},
                                                                 [&](const PassRecord&, const Program&) { ++records; });
  CHECK(runs == "iBBi");
  CHECK(records == 6);
}

}  // namespace graphmill
