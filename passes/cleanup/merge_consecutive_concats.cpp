#include "ops/algebra.h"
#include "ops/layout.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Expr flatter_concat(Match& match) {
  constexpr std::size_t most_parts = 64;  // or a long chain would be copied over and over
  const int64_t axis = match->axis();
  Exprs parts;
  for (const Expr& part : match.operands()) {
    const Op* inner = part.made_by(ops::concat);
    if (inner && part->has_one_use() && inner->axis() == axis && inner->operand_count() < most_parts) {
      for (Value* operand : inner->operands()) parts.push_back(match.use(operand));
    } else if (part.dim(axis) != 0) {
      parts.push_back(part);
    }
  }
  return parts.empty() || parts.values() == match->operands() ? Expr() : concatenated(parts, axis);
}

Expr rejoined_split(Match& match) {
  const Op& split = match.op("first");
  const bool rejoins = split.result_count() == match->operand_count() && split.results() == match->operands();
  return rejoins && split.axis() == match->axis() ? match["x"] : Expr();
}

}  // namespace

/// concat(concat(a, b), empty, c)  =>  concat(a, b, c)
/// concat(split(x))  =>  x
Pass merge_consecutive_concats() {
  return rewrite("merge_consecutive_concats",
                 "Joins nested concats, drops their empty parts, and cancels a concat against the split before it.",
                 {{"concat(first: split*(x))", rejoined_split}, {"concat()", flatter_concat}});
}

}  // namespace graphmill::passes
