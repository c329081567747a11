#include "ops/suppression.h"

#include "ops/algebra.h"
#include "ops/define.h"
#include "ops/reduction.h"
#include "ops/selection.h"

namespace graphmill::ops::coreml {
namespace {

Types kept_types(const Op& op) {
  expect_rank(op, "confidence", 2);
  expect_shape(op, "coordinates", {op.type().dim(0), 4});
  return {Type(op.dtype(), Shape{Dim::unknown(), op.type().dim(1)}), Type(op.dtype(), Shape{Dim::unknown(), 4})};
}

Exprs suppress_by_best_class(Rewriter& op) {
  const Expr rows = op["confidence"];
  const Expr best = reduced(reduce_max, rows, {1}, false);
  Expr competes = unsqueezed(best >= op->real("confidence_threshold"), {0});
  if (op->flag("per_class")) {
    const Expr label = reduce_argmax({rows}, {{"axis", 1}, {"keep_dims", false}});
    competes = competes & equal(unsqueezed(positions(op, rows.dim(1)), {1}), label);
  }
  const Expr found =
      non_maximum_suppression({unsqueezed(op["coordinates"], {0}), unsqueezed(select(competes, best, -1), {0}),
                               size_value(op, rows.dim(0)), op->real("iou_threshold"), -0.5},
                              {{"center_point_box", true}});
  const Expr count = size_value(op, found.dim(0));
  const Expr boxes =
      topk.all({gathered(found, 2, 1), count}, {{"ascending", true}})[0];  // so that ties keep their order
  const Expr order = topk.all({gathered(best, boxes, 0), count})[1];
  const Expr kept = gathered(boxes, order, 0);
  return {gathered(rows, kept, 0), gathered(op["coordinates"], kept, 0)};
}

}  // namespace

const OpDef suppression{
    .name = "coreml.suppression",
    .operands = {data("confidence"), data("coordinates")},
    .attributes = {{"iou_threshold", 0.45}, {"confidence_threshold", 0.25}, {"per_class", true}, {"classes", Texts()}},
    .accepts = Accepts::Floats,
    .infer = kept_types,
    .decompose = suppress_by_best_class,
    .result_count = 2,
};

Op* final_suppression(const Block& block) {
  const Values outputs = block.outputs();
  Op* op = outputs.size() == 2 ? outputs[0]->producer() : nullptr;
  const bool ends_block = op && op->is(suppression) && std::ranges::is_permutation(op->results(), outputs);
  return ends_block && outputs[0]->has_one_use() && outputs[1]->has_one_use() ? op : nullptr;
}

bool remove_final_suppression(Program& program) {
  Op* op = final_suppression(program.body());
  if (!op) return false;
  for (std::size_t i = 0; i < 2; ++i) op->result(i).replace_uses_with(*op->operand(i));
  program.erase(*op);
  return true;
}

}  // namespace graphmill::ops::coreml
