// Builds a program, registers a pass and a backend, and converts with them.

#include <graphmill/graphmill.h>
#include <graphmill/ops/activation.h>
#include <graphmill/ops/algebra.h>

#include <map>

using namespace graphmill;

namespace {

Program make_program() {
  Program program;
  Builder builder(program);
  const Expr x = builder.use(&program.add_input("x", {DType::Float32, Shape{1, 4}}));
  program.set_outputs({{"y", ops::relu(x + 1).get()}});
  return program;
}

/// relu(x)  =>  silu(x)
Pass soften() {
  return rewrite("soften", "Swaps ReLU for SiLU.", {{"relu(x)", [](Match& match) { return ops::silu(match["x"]); }}});
}

void write_census(const Program& program, const Path& output, const Context&) {
  std::map<std::string, int> counts;
  program.body().walk([&](const Op& op) { ++counts[op.name()]; });
  std::string text;
  for (const auto& [name, count] : counts) text += fmt::format("{} {}\n", name, count);
  write_file(output, text);
}

}  // namespace

int main() {
  Registry registry = builtin_registry();
  registry.passes.add(soften());
  registry.pipelines.add({"soft", "Only the swap", {"soften"}});
  registry.backends.add({.name = "census", .description = "Counts ops", .extension = ".census", .write = write_census});
  try {
    for (const char* output : {"model.census", "model.mlpackage"}) {
      Conversion(registry, {.output = output, .pipeline = "soft"}, Log()).run(make_program());
    }
  } catch (const Error& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return static_cast<int>(error.status());
  }
}
