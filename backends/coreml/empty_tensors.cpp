#include "backends/coreml/empty_tensors.h"

#include "lower/empty_tensors.h"
#include "ops/indexing.h"
#include "support/brief_log.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

bool is_empty_at_smallest_sizes(const Value* value) {
  const auto vanishes = [](const Dim& size) {
    return !size.is_constant() && size.bounds().min <= 0 && size.is_global() &&
           size.substitute([](const Symbol& symbol) { return symbol.min; }) == 0;
  };
  return value->type().is_tensor() && value->type().has_rank() && std::ranges::any_of(value->shape(), vanishes);
}

/// Empty if there is no sign of it.
std::string why_empty(const Op& op) {
  if (op.is(ops::non_zero)) return "gives an empty tensor where it finds nothing; let your app handle the error";
  if (std::ranges::any_of(op.operands(), lowering::is_empty)) return "starts from an empty tensor";
  if (std::ranges::any_of(op.results(), is_empty_at_smallest_sizes))
    return "gives an empty tensor at the smallest sizes; start the ranges higher with --dim";
  return {};
}

}  // namespace

bool remove_empty_inputs(Program& program, const Log& log) {
  Texts notes;
  program.body().remove_inputs([&](const Value& input) {
    const bool goes = lowering::is_empty(&input) && !input.is_used();
    if (goes) notes.push_back(fmt::format("the input {} is empty, so the package does not take it", quote(input.name)));
    return goes;
  });
  log_briefly(notes, log);
  return !notes.empty();
}

void warn_of_empty_tensors(const Program& program, const Log& log) {
  constexpr std::string_view danger = "Core ML may fail on empty tensors";
  for (const Symbol& symbol : program.symbols()) {
    if (symbol.min > 0) continue;
    log.warn("{0}, and {1} may be 0; start it at 1, and convert again with --dim {1}=0 for that case", danger,
             printable(symbol.name));
    return;
  }
  bool has_warned = false;
  program.body().walk([&](const Op& op) {
    const std::string reason = has_warned ? "" : why_empty(op);
    if (!reason.empty()) log.warn("{}, and {} {}", danger, op.place(), reason);
    has_warned |= !reason.empty();
  });
}

}  // namespace graphmill::to_coreml
