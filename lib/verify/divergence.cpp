#include "verify/divergence.h"

#include <unordered_set>

#include "eval/stored.h"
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

bool has_compressed_weight(const Op& op) {
  return std::ranges::any_of(op.operands(), [](const Value* x) { return x && x->producer() && is_stored(*x); });
}

std::unordered_set<const Value*> leading_to(const Values& outputs, const Program& program) {
  std::unordered_set<const Value*> values(outputs.begin(), outputs.end());
  for (const Op* op = program.body().last(); op; op = op->previous()) {
    if (std::ranges::none_of(op->results(), [&](const Value* result) { return values.contains(result); })) continue;
    for (const Value* operand : joined(op->operands(), captured_by(*op))) values.insert(operand);
  }
  return values;
}

}  // namespace

Trace::Trace(const Program& source, const Program& converted)
    : source_(&source), converted_(&converted), originals_(named_results(source)) {
  for (const Value* folded : converted.constants()) observe(*folded, *folded->constant());
}

void Trace::observe(const Value& value, const Constant& content) {
  const auto found = value.name.empty() ? originals_.end() : originals_.find(key_of(value));
  if (found != originals_.end() && (value.constant() || is_outer_result(value)))
    twins_.emplace(found->second, Twin{&value, content});
}

ValueObserver Trace::comparer(const Values& wrong, const Tolerance& tolerance) {
  std::erase_if(twins_,
                [suspects = leading_to(wrong, *source_)](const auto& twin) { return !suspects.contains(twin.first); });
  return [this, tolerance](const Value& value, const Tensor& expected) {
    const auto twin = twins_.extract(&value);
    if (!twin) return;
    // Core ML's limit on ranks makes it merge axes.
    const Tensor actual = twin.mapped().content.load();
    const bool is_regrouped = actual.rank() != expected.rank() && actual.size() == expected.size();
    const Difference difference =
        compare(is_regrouped ? actual.reshaped(expected.shape()) : actual, expected, tolerance);
    faults_[&value] = difference.fault;
    if (!difference.has_other_shape && difference.squares > 0)
      errors_[twin.mapped().value] = std::min(difference.squared_error / difference.squares, 1.0);
  };
}

std::vector<Culprit> Trace::culprits() const {
  constexpr int64_t most_listed = 3;
  constexpr double least_share = 0.05;
  // A value without a twin has the error of its operands, and leaves its layer to answer for the next that has one.
  struct Lineage {
    double error = 0;
    const Op* layer = nullptr;
  };
  std::unordered_map<const Value*, Lineage> lineages;
  std::vector<std::pair<double, const Op*>> growths;
  for (const Op& op : converted_->body()) {
    Lineage before;
    for (const Value* operand : joined(op.operands(), captured_by(op))) {
      const Lineage& more = lineages[operand];
      before = {std::max(before.error, more.error), more.layer ? more.layer : before.layer};
    }
    if (has_compressed_weight(op)) before.layer = &op;
    for (const Value* result : op.results()) {
      const auto measured = errors_.find(result);
      lineages[result] = measured == errors_.end() ? before : Lineage{measured->second};
      if (measured != errors_.end() && measured->second > before.error)
        growths.emplace_back(measured->second - before.error, before.layer ? before.layer : &op);
    }
  }
  const auto is_plain = [](const auto& growth) { return !has_compressed_weight(*growth.second); };
  if (!std::ranges::all_of(growths, is_plain)) std::erase_if(growths, is_plain);
  std::ranges::stable_sort(growths, std::greater(), [](const auto& growth) { return growth.first; });
  double total = 0;
  for (const auto& [growth, op] : growths) total += growth;
  std::vector<Culprit> culprits;
  for (const auto& [growth, op] : sublist(growths, 0, most_listed)) {
    if (culprits.empty() || growth >= least_share * total)
      culprits.push_back({op->label(), op->origin().type.empty() ? op->name() : op->origin().type, growth / total});
  }
  return culprits;
}

std::optional<Divergence> Trace::first_divergence(const Values& wrong) const {
  std::unordered_set<const Value*> suspects(wrong.begin(), wrong.end());
  std::optional<Divergence> first;
  for (const Op* op = source_->body().last(); op; op = op->previous()) {
    for (const Value* result : op->results()) {
      if (!suspects.contains(result)) continue;
      const std::string fault = faults_.contains(result) ? faults_.at(result) : "";
      if (!fault.empty() || contains(wrong, result)) {
        first = {op->origin(), result->name, fault};
      } else if (faults_.contains(result)) {
        continue;
      }
      for (const Value* operand : joined(op->operands(), captured_by(*op))) suspects.insert(operand);
    }
  }
  return first;
}

std::optional<Divergence> first_divergence(const Execution& source, const Execution& converted, const Values& wrong,
                                           const Tolerance& tolerance) {
  Trace trace(source.program, converted.program);
  run(converted.program, converted.inputs, {.observe = std::bind_front(&Trace::observe, &trace)});
  run(source.program, source.inputs, {.observe = trace.comparer(wrong, tolerance)});
  return trace.first_divergence(wrong);
}

}  // namespace graphmill
