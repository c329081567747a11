#include <set>

#include "eval/interpreter.h"
#include "ir/text/parser.h"
#include "ir/verifier.h"
#include "ops/table.h"
#include "rewrite/sweep.h"
#include "support/text.h"
#include "unit/testing.h"

namespace graphmill {
namespace {

/// A program for each line of decompositions.txt, with the results of that line's last op as its outputs.
void for_each_sample(const OpTable& table, const std::function<void(Program&, bool has_formula)>& visit) {
  const std::string text = read_file("tests/unit/decompositions.txt");
  const std::size_t divide = text.find("\n\n");
  for (const std::string_view line : split_text(std::string_view(text).substr(divide), '\n')) {
    if (line.empty()) continue;
    INFO(line);
    Program program = parse_program({fmt::format("{}\n{}\noutput %x", text.substr(0, divide), line), "sample", table});
    std::vector<Program::Output> outputs;
    for (Value* result : program.body().last()->results()) outputs.push_back({std::to_string(outputs.size()), result});
    program.set_outputs(outputs);
    visit(program, line.find("//") != std::string_view::npos);
  }
}

/// Multiples of a quarter in [-2, 2], so that there are ties; integers are four times those, and never 0.
Tensors sample_inputs(const Program& program, int64_t flexible_size) {
  std::mt19937 generator(flexible_size);
  return map(program.inputs(), [&](const Value* input) {
    const Ints shape =
        map(input->shape(), [&](const Dim& dim) { return dim.is_constant() ? dim.value() : flexible_size; });
    Reals values(element_count(shape));
    for (double& value : values) {
      const auto steps = static_cast<double>(generator() % 16) - 8;
      value = is_float(input->dtype()) ? steps / 4 : steps < 0 ? steps : steps + 1;
    }
    return Tensor::of(shape, values).cast(input->dtype());
  });
}

/// Decomposes until no op can be, and gives those that were.
std::set<const OpDef*> decompose_fully(Program& program) {
  std::set<const OpDef*> decomposed;
  int steps = 0;
  rewrite_each(program, [&](Rewriter& op) {
    if (++steps > 20000) FAIL("the decomposition of " << op->name() << " is part of a cycle");
    Exprs parts = op->def().decompose ? op->def().decompose(op) : Exprs();
    if (!parts.empty()) decomposed.insert(&op->def());
    return parts;
  });
  return decomposed;
}

bool are_close(const Tensor& a, const Tensor& b) {
  const auto close = [](double x, double y) {
    return x == y || std::abs(x - y) <= 1e-5 * (1 + std::abs(y)) || (std::isnan(x) && std::isnan(y));
  };
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         std::ranges::equal(a.values<double>(), b.values<double>(), close);
}

TEST_CASE("every decomposition ends, and with flexible sizes gives what the op itself gives") {
  const OpTable table = ops::builtin_table();
  std::set<const OpDef*> seen;
  std::set<const OpDef*> with_formula;
  for_each_sample(table, [&](Program& whole, bool has_formula) {
    Program parts = clone(whole);
    const OpDef& def = whole.body().last()->def();
    std::set<const OpDef*> decomposed = decompose_fully(parts);
    CHECK(decomposed.contains(&def));
    seen.merge(decomposed);
    if (has_formula) with_formula.insert(&def);
    parts.collect_garbage();
    check_program(parts);
    for (const int64_t size : {2, 5}) {
      const Tensors inputs = sample_inputs(whole, size);
      CHECK(std::ranges::equal(run(parts, inputs), run(whole, inputs), are_close));
    }
  });
  for (const auto& [name, entry] : table.entries()) {
    INFO("add a line for " << name << " to decompositions.txt");
    CHECK((!entry.def->decompose || seen.contains(entry.def)));
    // Without a kernel, the op itself is its decomposition at fixed sizes, which only a formula can show to be wrong.
    CHECK((entry.def->kernel || entry.def->execute || with_formula.contains(entry.def)));
  }
}

}  // namespace
}  // namespace graphmill
