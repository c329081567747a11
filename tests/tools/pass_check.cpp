// pass_check FILE...: tests the pass that each file is named after.
//
//   === a title; key=value; --precision=float16     options of the pass and flags are optional
//   the program before
//   ---                                             without this part, the pass must change nothing
//   the program after
//
// The result must be the same graph as the program after, whatever its names and order, and must give the same outputs
// as the program before, unless the case has `results=differ`. A constant that is `stored "any key"` is seeded noise,
// positive if the key starts with "+", and one that is `stored "?"` matches any. A title with `error=text` expects
// that.

#include <map>
#include <random>

#include "api/builtins.h"
#include "eval/interpreter.h"
#include "ir/text/parser.h"
#include "ir/text/printer.h"
#include "ir/verifier.h"

namespace graphmill {
namespace {

Tensor noise(DType dtype, const Ints& shape, std::string_view key) {
  std::seed_seq seed(key.begin(), key.end());
  std::mt19937 generator(seed);
  std::vector<double> values(element_count(shape));
  for (double& value : values) {
    const double unit = static_cast<double>(generator() % 1024) / 1024;
    value = !is_float(dtype) ? std::floor(2 * unit) : key.starts_with('+') ? 0.5 + unit : 4 * unit - 2;
  }
  return Tensor::of(shape, values).cast(dtype);
}

bool are_close(const Tensor& a, const Tensor& b, double tolerance) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape() || !is_float(a.dtype())) return a == b;
  const double slack = tolerance * Constant(b).statistics().largest_finite;
  return std::ranges::equal(a.values<double>(), b.values<double>(), [&](double x, double y) {
    return x == y || std::abs(x - y) <= slack || (std::isnan(x) && std::isnan(y));
  });
}

/// Pairs the values of two programs, from the outputs back.
class SameGraph {
 public:
  bool blocks(const Block& a, const Block& b) {
    for (std::size_t i = 0; i < std::min(a.inputs().size(), b.inputs().size()); ++i)
      twins_[a.inputs()[i]] = b.inputs()[i];
    const auto same_op = [&](const Op* x, const Op* y) { return ops(*x, *y); };
    return a.op_count() == b.op_count() && values(a.outputs(), b.outputs()) &&
           std::ranges::equal(effects(a), effects(b), same_op);
  }

 private:
  static std::vector<const Op*> effects(const Block& block) {
    std::vector<const Op*> found;
    for (const Op& op : block) {
      if (op.has_effects()) found.push_back(&op);
    }
    return found;
  }

  static bool same_attribute(const NamedAttribute& a, const NamedAttribute& b) {
    const auto* real = a.value.get_if<double>();
    return real ? std::abs(*real - b.value.get<double>()) <= 1e-6 * std::abs(*real) : a == b;
  }

  bool ops(const Op& a, const Op& b) {
    return a.name() == b.name() && std::ranges::equal(a.attributes(), b.attributes(), same_attribute) &&
           values(a.operands(), b.operands()) &&
           std::ranges::equal(a.blocks(), b.blocks(), [&](const auto& x, const auto& y) { return blocks(*x, *y); });
  }

  bool values(const Values& a, const Values& b) {
    return std::ranges::equal(a, b, [&](const Value* x, const Value* y) { return value(x, y); });
  }

  bool value(const Value* a, const Value* b) {
    if (!a || !b) return a == b;
    if (a->constant() && b->constant()) {
      return a->type() == b->type() &&
             (!b->constant()->is_in_memory() || are_close(a->constant()->load(), b->constant()->load(), 1e-6));
    }
    if (twins_.contains(a)) return twins_[a] == b;
    if (!a->producer() || !b->producer() || !ops(*a->producer(), *b->producer())) return false;
    for (std::size_t i = 0; i < a->producer()->result_count(); ++i)
      twins_[&a->producer()->result(i)] = &b->producer()->result(i);
    return twins_[a] == b;
  }

  std::map<const Value*, const Value*> twins_;
};

struct Wildcard final : Constant::Source {
  void read(int64_t, int64_t, std::byte*) const override { throw NotKnown("a constant that matches any has no value"); }
};

Program parse(const Registry& registry, std::string_view text) {
  const auto fetch = [](const std::string& key, const Type& type) {
    const Ints shape = fixed(type.shape());
    return key == "?" ? Constant(type.dtype(), shape, std::make_shared<Wildcard>()) : noise(type.dtype(), shape, key);
  };
  return parse_program({text, "line", registry.ops, fetch});
}

void check_results(const Program& before, const Program& after, double tolerance) {
  for (const int64_t wanted : {3, 1}) {
    Tensors inputs;
    for (const Value* input : before.inputs()) {
      const auto size = [&](const Dim& dim) {
        return dim.substitute([&](const Symbol& symbol) { return std::clamp(wanted, symbol.min, symbol.max); }).value();
      };
      inputs.push_back(noise(input->dtype(), map(input->shape(), size), input->name + std::to_string(wanted)));
    }
    const auto close = [&](const Tensor& a, const Tensor& b) { return are_close(a, b, tolerance); };
    require(std::ranges::equal(run(after, inputs), run(before, inputs), close), "the results differ:\n{}",
            print_program(after));
  }
}

void check_case(const Registry& registry, const Pass& pass, std::string_view title, std::string_view text) {
  Settings options(pass.options);
  Settings flags(registry.all_flags());
  std::map<std::string_view, std::string_view> expects;
  for (const std::string_view part : sublist(split_text(title, ';'), 1)) {
    const std::string_view key = trim(part.substr(0, part.find('=')));
    const std::string_view value = trim(part.substr(part.find('=') + 1));
    if (key == "results" || key == "error") {
      expects[key] = value;
    } else {
      (key.starts_with("--") ? flags : options).set(key.substr(key.find_first_not_of('-')), value);
    }
  }

  const std::size_t divide = text.find("\n---\n");
  const bool must_change = divide != std::string_view::npos;
  const Program before = parse(registry, text.substr(0, divide));
  Program program = clone(before);
  bool changed = false;
  try {
    changed = pass.run(program, options, {registry.ops, Log(), flags});
  } catch (const Error& error) {
    if (expects.contains("error") && std::string_view(error.what()).find(expects["error"]) != std::string_view::npos)
      return;
    throw;
  }
  require(!expects.contains("error"), "there is no error");
  program.collect_garbage();
  check_program(program);
  const Program expected = must_change ? parse(registry, text.substr(divide + 5)) : clone(before);
  require(SameGraph().blocks(program.body(), expected.body()), "the pass gives:\n{}", print_program(program));
  require(changed == must_change, "the pass says that it changed {}", changed ? "something" : "nothing");
  if (changed && !expects.contains("results"))
    check_results(before, program, flags.text("precision") == "float16" ? 1e-2 : 1e-5);
}

}  // namespace
}  // namespace graphmill

int main(int count, char** words) {
  using namespace graphmill;
  const Registry registry = builtin_registry();
  int passed = 0;
  int failed = 0;
  for (const Path file : std::span(words, count).subspan(1)) {
    const std::string text = "\n" + read_file(file);
    for (std::size_t start = text.find("\n=== "), end = 0; start != std::string::npos; start = end) {
      end = text.find("\n=== ", start + 1);
      const std::string_view whole = std::string_view(text).substr(start + 5, end - start - 5);
      const std::string_view title = whole.substr(0, whole.find('\n'));
      try {
        check_case(registry, registry.passes.get(file.stem().string()), title, whole.substr(title.size()));
        ++passed;
      } catch (const Error& error) {
        fmt::print("{}: {}: {}\n", file.filename().string(), title, error.what());
        ++failed;
      }
    }
  }
  fmt::print("{} passed, {} failed\n", passed, failed);
  return failed > 0 || passed == 0 ? 1 : 0;
}
