#include "ops/activation.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

bool leads_to_softmax(const Value& scores, int steps) {
  const Op* reader = scores.has_one_use() ? scores.first_use()->user() : nullptr;
  if (!reader || steps == 0) return false;
  return reader->is(ops::softmax) || (reader->def().is_elementwise && leads_to_softmax(reader->result(), steps - 1));
}

Exprs as_matmul(Match& match) { return match->operand_count() == 2 ? match->def().decompose(match) : Exprs(); }

}  // namespace

/// einsum(softmax(einsum(key, query)), value)  =>  matmul(softmax(matmul(query, key)), value), with transposes
Pass expand_attention_einsum() {
  constexpr int most_steps = 4;
  return rewrite("expand_attention_einsum",
                 "Writes the einsums on either side of a softmax as matmuls, so that attention can be recognised.",
                 {{"einsum(softmax(_), _)", as_matmul}, {"einsum()", [](Match& match) {
                                                           return leads_to_softmax(match->result(), most_steps)
                                                                      ? as_matmul(match)
                                                                      : Exprs();
                                                         }}});
}

}  // namespace graphmill::passes
