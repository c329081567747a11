#include "verify/rounding.h"

#include "eval/stored.h"
#include "formats/tensors/rounded_weights.h"
#include "ir/captures.h"
#include "ops/quantisation.h"
#include "ops/shaping.h"
#include "support/hash_map.h"

namespace graphmill {

Rounding::Rounding(const Program& program) : has_rounded_weights(program.metadata.contains(rounded_weights.first)) {
  program.body().walk([&](const Op& op) {
    for (const Value* result : op.results()) {
      for (const DType half : {DType::Float16, DType::BFloat16}) {
        if (result->type().holds(half)) precision = std::min(precision, half);
      }
    }
    quantises_activations |= op.is(ops::quantize);
    if (op.def().decompresses && is_stored(op.result()) && op.result().type().is_fixed())
      compressed_elements += element_count(fixed(op.result().shape()));
  });
}

bool depends_on_floats(const Value& value) {
  std::vector<const Value*> queue{&value};
  for (HashSet<const Op*> seen; !queue.empty();) {
    const Value& next = *queue.back();
    queue.pop_back();
    if (!next.constant() && next.type().is_tensor() && is_float(next.dtype())) return true;
    const Op* op = next.producer();
    if (!op || op->is(ops::shape) || !seen.insert(op).second) continue;
    for (const Value* operand : joined(op->operands(), captured_by(*op))) {
      if (operand) queue.push_back(operand);
    }
  }
  return false;
}

}  // namespace graphmill
