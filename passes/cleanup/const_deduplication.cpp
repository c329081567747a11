#include <map>

#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

/// The sets of two or more constants that have one key.
std::vector<Values> alike(const Values& constants, std::string (*key_of)(const Constant&)) {
  std::map<std::string, Values> sets;
  for (Value* value : constants) sets[key_of(*value->constant())].push_back(value);
  std::vector<Values> found;
  for (auto& [key, set] : sets) {
    if (set.size() > 1) found.push_back(std::move(set));
  }
  return found;
}

std::string type_of(const Constant& constant) { return fmt::format("{}{}", constant.dtype(), constant.shape()); }

std::string sample_of(const Constant& constant) {
  const Tensor sample = constant.read(constant.size() / 3, std::min<int64_t>(constant.size() / 2, 16));
  return {reinterpret_cast<const char*>(sample.bytes().data()), sample.bytes().size()};
}

bool merge_equal(const Values& candidates) {
  constexpr std::size_t most_comparisons = 16;  // for each constant, which keeps the work linear
  bool changed = false;
  Values kept;
  for (Value* value : candidates) {
    const auto twin =
        std::ranges::find(kept, *value->constant(), [](const Value* other) { return *other->constant(); });
    if (twin != kept.end()) {
      value->replace_uses_with(**twin);
      changed = true;
    } else if (kept.size() < most_comparisons) {
      kept.push_back(value);
    }
  }
  return changed;
}

bool merge_equal_constants(Program& program, const Settings& options, const Context&) {
  Values constants = program.constants();
  const int64_t least = options.integer("const_threshold");
  std::erase_if(constants, [&](const Value* value) { return value->constant()->size() < least; });
  bool changed = false;
  for (const Values& of_one_type : alike(constants, type_of)) {
    for (const Values& candidates : alike(of_one_type, sample_of)) changed |= merge_equal(candidates);
  }
  return changed;
}

}  // namespace

/// f(w1), g(w2)  =>  f(w1), g(w1), where w1 and w2 have the same bits. Only constants that agree in their type and in
/// a few elements are compared.
Pass const_deduplication() {
  return {"const_deduplication",
          "Stores equal constants once.",
          {{"const_threshold", 100, "The fewest elements that a constant must have."}},
          merge_equal_constants};
}

}  // namespace graphmill::passes
