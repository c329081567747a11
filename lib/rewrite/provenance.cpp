#include "rewrite/provenance.h"

#include "ops/math.h"
#include "support/hash_map.h"

namespace graphmill {

std::vector<const Value*> provenance(const Value& value) {
  std::vector<const Value*> found{&value};
  HashSet<const Op*> seen;
  for (std::size_t next = 0; next < found.size(); ++next) {
    const Op* op = found[next]->producer();
    const bool passes_on = op && (op->def().moves_data || op->is(ops::cast) || op->is(ops::identity));
    if (!passes_on || !seen.insert(op).second) continue;
    for (std::size_t i = 0; i < op->operand_count(); ++i) {
      const bool is_data = !op->def().moves_data || op->def().spec_at(i).role == OperandSpec::Role::Data;
      if (op->operand(i) && is_data) found.push_back(op->operand(i));
    }
  }
  return found;
}

}  // namespace graphmill
