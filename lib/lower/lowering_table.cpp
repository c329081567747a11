#include "lower/lowering_table.h"

namespace graphmill {

void LoweringTable::add(OpDefs defs, const Lowering& lowering) {
  for (const OpDef& def : defs) lowerings_[&def].push_back(lowering);
}

void LoweringTable::add_if(OpDefs defs, const std::function<bool(const Op&)>& applies, const Lowering& lowering) {
  add(defs, [applies, lowering](Rewriter& op) { return applies(*op) ? lowering(op) : Exprs(); });
}

Exprs LoweringTable::lower(Rewriter& op) const {
  const auto found = lowerings_.find(&op->def());
  if (found == lowerings_.end()) return {};
  for (const Lowering& lowering : found->second) {
    if (Exprs results = lowering(op); !results.empty()) return results;
  }
  return {};
}

}  // namespace graphmill
