#include "eval/stored.h"

#include "eval/interpreter.h"

namespace graphmill {

bool is_stored(const Value& value) {
  const Op* op = value.producer();
  if (!op || !op->def().decompresses) return value.constant() != nullptr;
  for (std::size_t i = 0; i < op->operand_count(); ++i) {
    const Value* part = op->operand(i);
    if (part && !(op->def().spec_at(i).name == "lut" ? is_stored(*part) : part->constant() != nullptr)) return false;
  }
  return true;
}

Constant decompressed(const Value& value) {
  if (value.constant()) return *value.constant();
  const Op& op = *value.producer();
  const Data parts = map(op.operands(), [](const Value* part) { return part ? Datum(decompressed(*part)) : Datum(); });
  return std::get<Constant>(evaluate(op, parts)[0]);
}

}  // namespace graphmill
