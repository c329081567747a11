#include "verify/divergence.h"

#include <unordered_map>
#include <unordered_set>

#include "ir/captures.h"
#include "support/unique_names.h"

namespace graphmill {
namespace {

/// Core ML's names are identifiers, so all are compared as such.
std::string key_of(const Value& value) { return to_identifier(value.name, "var_"); }

bool is_outer_result(const Value& value) {
  return !value.name.empty() && value.producer() && !value.producer()->parent()->owner();
}

/// The source's results by key. Null for a key that several have.
std::unordered_map<std::string, const Value*> named_results(const Program& source) {
  std::unordered_map<std::string, const Value*> results;
  for (const Op& op : source.body()) {
    for (const Value* result : op.results()) {
      if (result->name.empty()) continue;
      const auto [entry, is_new] = results.try_emplace(key_of(*result), result);
      if (!is_new) entry->second = nullptr;
    }
  }
  return results;
}

/// For each result of the source that has a twin in the other: how that differs, or nothing if it agrees.
using Faults = std::unordered_map<const Value*, std::string>;

Faults compare_results(const Execution& source, const Execution& converted, const Tolerance& tolerance) {
  const auto results = named_results(source.program);
  std::unordered_map<const Value*, Constant> twins;
  const auto keep = [&](const Value& value, const Constant& content) {
    const auto found = value.name.empty() ? results.end() : results.find(key_of(value));
    if (found != results.end()) twins.emplace(found->second, content);
  };
  for (const Value* folded : converted.program.constants()) keep(*folded, *folded->constant());
  run(converted.program, converted.inputs, {.observe = [&](const Value& value, const Tensor& tensor) {
        if (is_outer_result(value)) keep(value, tensor);
      }});

  Faults faults;
  run(source.program, source.inputs, {.observe = [&](const Value& value, const Tensor& expected) {
        const auto twin = twins.extract(&value);
        if (!twin) return;
        // Core ML's limit on ranks makes it merge axes.
        const Tensor actual = twin.mapped().load();
        const bool is_regrouped = actual.rank() != expected.rank() && actual.size() == expected.size();
        faults[&value] = compare(is_regrouped ? actual.reshaped(expected.shape()) : actual, expected, tolerance).fault;
      }});
  return faults;
}

}  // namespace

std::optional<Divergence> first_divergence(const Execution& source, const Execution& converted, const Values& wrong,
                                           const Tolerance& tolerance) {
  const Faults faults = compare_results(source, converted, tolerance);
  std::unordered_set<const Value*> suspects(wrong.begin(), wrong.end());
  std::optional<Divergence> first;
  for (const Op* op = source.program.body().last(); op; op = op->previous()) {
    for (const Value* result : op->results()) {
      if (!suspects.contains(result)) continue;
      const std::string fault = faults.contains(result) ? faults.at(result) : "";
      if (!fault.empty() || contains(wrong, result)) {
        first = {op->origin(), result->name, fault};
      } else if (faults.contains(result)) {
        continue;
      }
      for (const Value* operand : joined(op->operands(), captured_by(*op))) suspects.insert(operand);
    }
  }
  return first;
}

}  // namespace graphmill
