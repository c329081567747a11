
#include "pipeline/pass.h"
#include "support/hash_map.h"
#include "tensor/stream.h"

namespace graphmill::passes {
namespace {

/// Shapes, axes and single numbers are told apart by what they hold; weights, by which they are.
std::string key_of(const Value* value) {
  constexpr int64_t most_integers = 128;
  const Constant* constant = value ? value->constant() : nullptr;
  if (!constant || constant->size() > (is_float(constant->dtype()) ? 1 : most_integers)) {
    return fmt::format("{}", fmt::ptr(value));
  }
  return fmt::format("{}{}{}", constant->dtype(), constant->shape(), packed_bytes(*constant));
}

/// Ops with the same key give the same results.
std::string key_of(const Op& op) {
  if (op.result_count() == 1 && op.result().has_symbolic_elements()) {
    const Shape elements = op.result().elements();
    if (std::ranges::none_of(elements, &Dim::is_unknown)) return fmt::format("{} = {}", op.result().type(), elements);
  }
  std::vector<std::string> parts = map(op.operands(), [](const Value* operand) { return key_of(operand); });
  if (op.def().is_commutative) std::ranges::sort(parts);
  for (const NamedAttribute& attribute : op.attributes()) parts.push_back(format_as(attribute.value));
  return fmt::format("{}({})", op.name(), fmt::join(parts, ", "));
}

bool is_in_reach(const Op& earlier, const Op& op) {
  const Block* block = op.parent();
  while (block != earlier.parent() && block->owner()) block = block->owner()->parent();
  return block == earlier.parent();
}

bool merge_equal_ops(Program& program, const Settings&, const Context&) {
  HashMap<std::string, Op*> seen;
  return sweep(program, [&](Op& op) -> Resume {
    if (op.def().is_opaque() || op.def().has_effects || !op.blocks().empty()) return std::nullopt;
    Op*& twin = seen[key_of(op)];
    if (!twin || !is_in_reach(*twin, op)) {
      twin = &op;
      return std::nullopt;
    }
    Rewriter rewriter(program, op);
    return rewriter.replace(rewriter.use(twin->results()));
  });
}

}  // namespace

/// a = exp(x); b = exp(x); f(a, b)  =>  a = exp(x); f(a, a)
Pass remove_redundant_ops() {
  return {"remove_redundant_ops",
          "Computes once what several ops compute alike, and reads each run-time size once.",
          {},
          merge_equal_ops};
}

}  // namespace graphmill::passes
