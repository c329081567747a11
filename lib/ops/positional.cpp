#include "ops/positional.h"

#include "ops/coordinates.h"
#include "ops/define.h"
#include "ops/indexing.h"

namespace graphmill::ops {
namespace {

Shape triangle_shape(const Op& op) {
  expect_single(op, "k");
  require(op.rank() >= 2, "needs a matrix, not {}", op.type());
  return op.shape();
}

Expr trilu_by_mask(Rewriter& op) {
  const Expr x = op["x"];
  const Expr rows = positions_along(x, -2);
  const Expr diagonal = positions_along(x, -1) - rows;
  const Operand k = op["k"] ? scalar_as(op["k"], DType::Int64) : Operand(0);
  return select((op->flag("upper") ? greater_equal : less_equal)(diagonal, k), x, 0);
}

int64_t new_axis(const Op& op) { return normal_axis(op.integer("axis"), op.rank() + 1); }

Types one_hot_type(const Op& op) {
  for (const char* operand : {"depth", "on_value", "off_value"}) expect_single(op, operand);
  return {tensor_type(op.dtype("on_value"), [&] {
    Shape sizes = op.shape();
    sizes.insert(sizes.begin() + new_axis(op), op.elements("depth")[0]);
    return sizes;
  })};
}

Expr one_hot_by_comparison(Rewriter& op) {
  const Expr depth = scalar_as(op["depth"], DType::Int64);
  const Expr given = unsqueezed(cast_to(op["indices"], DType::Int64), {new_axis(*op)});
  const Expr classes = along(positions_below(depth), new_axis(*op), given.rank());
  const Expr is_on = equal(select(given < 0, given + depth, given), classes);
  return select({is_on, reshaped(op["on_value"], {}), reshaped(op["off_value"], {})});
}

Shape sequences_shape(const Op& op) {
  const Ints axes = normal_axes({op.integer("batch_axis"), op.integer("time_axis")}, op.rank());
  expect_shape(op, "lengths", {op.shape()[axes[0]]});
  return op.shape();
}

Expr reverse_by_gather(Rewriter& op) {
  const Expr x = op["x"];
  const Expr lengths = along(cast_to(op["lengths"], DType::Int64), op->integer("batch_axis"), x.rank());
  const Expr time = positions_along(x, op->integer("time_axis"));
  const Expr source = select(time < lengths, lengths - 1 - time, time);
  return gather_along_axis({x, expanded(source, x.shape())}, {{"axis", op->integer("time_axis")}});
}

}  // namespace

const OpDef trilu{
    .name = "trilu",
    .operands = {data("x"), maybe(indices("k"))},
    .attributes = {{"upper", true}},
    .infer = shaped(triangle_shape),
    .decompose = trilu_by_mask,
};

const OpDef one_hot{
    .name = "one_hot",
    .operands = {indices("indices"), indices("depth"), data("on_value"), data("off_value")},
    .attributes = {{"axis", -1}},
    .infer = one_hot_type,
    .decompose = one_hot_by_comparison,
};

const OpDef reverse_sequence{
    .name = "reverse_sequence",
    .operands = {data("x"), indices("lengths")},
    .attributes = {{"batch_axis", 1}, {"time_axis", 0}},
    .infer = shaped(sequences_shape),
    .decompose = reverse_by_gather,
    .moves_data = true,
};

void add_positional_ops(OpTable& table) { table.add("positional", {trilu, one_hot, reverse_sequence}); }

}  // namespace graphmill::ops
