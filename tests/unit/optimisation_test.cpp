#include <cstdlib>
#include <set>

#include "api/builtins.h"
#include "eval/interpreter.h"
#include "ir/text/printer.h"
#include "ir/verifier.h"
#include "ops/algebra.h"
#include "ops/layout.h"
#include "unit/random_program.h"
#include "unit/testing.h"

namespace graphmill {
namespace {

struct Trial {
  Tensors inputs;
  Tensors outputs;
};

int64_t from_environment(const char* name, int64_t fallback) {
  const char* text = std::getenv(name);
  return text ? parse_integer(text).value() : fallback;
}

/// Runs a program at several sizes, of which some may not suit it.
std::vector<Trial> trials_of(const Program& program, std::mt19937& generator) {
  std::vector<Trial> trials;
  for (const auto& sizes : {std::pair(3, 2), std::pair(1, 3), std::pair(2, 0)}) {
    const auto size_of = [&](const Symbol& symbol) { return symbol.name == "n" ? sizes.first : sizes.second; };
    Tensors inputs = map(program.inputs(), [&](const Value* input) {
      return random_floats(generator,
                           map(input->shape(), [&](const Dim& dim) { return dim.substitute(size_of).value(); }));
    });
    try {
      trials.push_back({inputs, run(program, inputs)});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a pass owes nothing for inputs that the program refuses
    }
    if (program.symbols().empty()) break;
  }
  return trials;
}

bool are_close(const Tensor& found, const Tensor& wanted) {
  const double slack = 1e-4 * std::max(Constant(wanted).statistics().largest_finite, 1.0);
  return found.dtype() == wanted.dtype() && found.shape() == wanted.shape() &&
         std::ranges::equal(found.values<double>(), wanted.values<double>(), [&](double a, double b) {
           return a == b || std::abs(a - b) <= slack || (std::isnan(a) && std::isnan(b));
         });
}

class Optimiser {
 public:
  bool apply(const Pass& pass, Program& program) const {
    const bool changed = pass.run(program, Settings(pass.options), context);
    program.collect_garbage();
    return changed;
  }

  /// Applies passes in turn to a copy of the program, and checks it after each change.
  void check(const std::vector<std::string>& names, const Program& source, const std::vector<Trial>& trials) {
    Program program = clone(source);
    for (const std::string& name : names) {
      try {
        if (!apply(registry.passes.get(name), program)) continue;
        ++changes[name];
        check_program(program);
        for (const auto& [inputs, outputs] : trials) {
          require(std::ranges::equal(run(program, inputs), outputs, are_close), "the results differ for {}",
                  inputs[0].shape());
        }
      } catch (const std::exception& error) {
        FAIL_CHECK(
            fmt::format("{}: {}\n{}\nbecame\n{}", name, error.what(), print_program(source), print_program(program)));
        return;
      }
    }
  }

  Registry registry = builtin_registry();
  Log log;
  Settings flags{registry.all_flags()};
  Context context{registry.ops, log, flags};
  std::map<std::string, int> changes;
};

TEST_CASE("every pass and pipeline keeps the results of random programs") {
  Optimiser optimiser;
  const int64_t first = from_environment("GRAPHMILL_FIRST_SEED", 0);
  const int64_t count = from_environment("GRAPHMILL_RANDOM_PROGRAMS", 200);
  const auto passes_of = [&](std::string_view pipeline) {
    return map(optimiser.registry.pipelines.get(pipeline).passes, std::mem_fn(&PassRef::name));
  };
  const Texts by_default = passes_of("default");
  const std::set<std::string> all(by_default.begin(), by_default.end());
  for (const int64_t seed : iota(first, first + count)) {
    CAPTURE(seed);
    std::mt19937 generator(seed);
    const Program program = random_program(generator);
    const std::vector<Trial> trials = trials_of(program, generator);
    if (trials.empty()) continue;  // it fails at every size, and a pass may be the first to see why
    optimiser.check(by_default, program, trials);
    optimiser.check(passes_of("cleanup"), program, trials);
    Texts shuffled(all.begin(), all.end());
    std::ranges::shuffle(shuffled, generator);
    optimiser.check(shuffled, program, trials);
  }
  CAPTURE(optimiser.changes);
  CHECK(optimiser.changes.size() >= all.size() * 3 / 4);
}

TEST_CASE("after legalise, clean-up builds nothing that the backend objects to") {
  Optimiser optimiser;
  optimiser.context.objection = [](const Op& op) { return op.is(ops::split) ? "no splits" : ""; };
  for (const bool is_after_legalise : {false, true}) {
    Program program;
    Builder builder(program);
    const Expr x = builder.use(&program.add_input("x", {DType::Float32, Shape{4}}));
    program.set_outputs({{"y", (sliced(x, 0, 0, 2) + sliced(x, 0, 2, 4)).get()}});
    optimiser.context.is_after_legalise = is_after_legalise;
    optimiser.apply(optimiser.registry.passes.get("merge_parallel_slices"), program);
    CHECK(program.body().first()->name() == (is_after_legalise ? "slice_by_index" : "split"));
  }
}

}  // namespace
}  // namespace graphmill
