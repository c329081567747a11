#include "lower/indexing.h"

#include "lower/objection.h"
#include "ops/algebra.h"
#include "ops/indexing.h"
#include "ops/layout.h"

namespace graphmill::lowering {

Exprs count_indices_from_front(Rewriter& op) {
  const Expr indices = cast_to(op["indices"], DType::Int64);
  const bool is_nd = op->is(ops::scatter_nd);
  const Shape lengths = is_nd ? sublist(op->shape(), 0, indices.dim(-1).value()) : Shape{op->shape()[op->axis()]};
  for (std::size_t i = 0; const int64_t index : op->is_constant("indices") ? op->ints("indices") : Ints()) {
    const Dim& length = lengths.at(i++ % lengths.size());
    object_unless(!length.is_constant() || index >= -length.value(), "the index {} is out of range for {}", index,
                  op->type());
  }
  const Expr sizes = is_nd ? shape_value(op, lengths) : size_value(op, lengths[0]);
  return op.rebuild({{"indices", ops::select(indices < 0, indices + sizes, indices)}});
}

Exprs gather_by_vector(Rewriter& op) {
  if (op->rank("indices") > 0) return {};
  return squeezed(op.rebuild({{"indices", reshaped(op["indices"], {1})}})[0], {op->axis()});
}

Exprs flatten_along_axis(Rewriter& op) {
  const Expr indices = wrapped(cast_to(op["indices"], DType::Int64), op->shape()[op->axis()]);
  Expr places;
  for (const int64_t axis : iota(0, op->rank())) {
    const Expr coordinate = axis == op->axis() ? indices : along(positions(op, indices.dim(axis)), axis, op->rank());
    places = places ? places * size_value(op, op->shape()[axis]) + coordinate : coordinate;
  }
  Rewriter::Changes flat{{"x", reshaped(op["x"], {-1})}, {"indices", reshaped(places, {-1})}};
  if (op->is(ops::scatter_along_axis)) flat.emplace_back("updates", reshaped(op["updates"], {-1}));
  return reshaped(op.rebuild(flat, {{"axis", 0}})[0], op->result().shape());
}

Exprs scatter_nd_to_list_of_places(Rewriter& op) {
  if (op->rank("indices") > 1) return {};
  return op.rebuild({{"indices", unsqueezed(op["indices"], {0})}, {"updates", unsqueezed(op["updates"], {0})}});
}

Exprs scatter_nd_as_rows(Rewriter& op) {
  const Shape& shape = op->shape();
  const int64_t depth = op->type("indices").dim(-1).value();
  const Dim count = product(sublist(op->shape("indices"), 0, -1));
  const Dim width = product(sublist(shape, depth));
  const Expr indices = reshaped(cast_to(op["indices"], DType::Int64), {count, depth});
  Expr rows = wrapped(sliced(indices, 1, 0, 1), shape[0]);
  for (const int64_t axis : iota(1, depth))
    rows = rows * size_value(op, shape[axis]) + wrapped(sliced(indices, 1, axis, axis + 1), shape[axis]);
  const Expr table = reshaped(op["x"], {product(sublist(shape, 0, depth)), width});
  const Operands operands{table, expanded(rows, {count, width}), reshaped(op["updates"], {count, width})};
  return reshaped(ops::scatter_along_axis(operands, {{"axis", 0}, {"mode", op->text("mode")}}), shape);
}

Exprs topk_from_order(Rewriter& op, const Expr& order) {
  const Expr count = reshaped(cast_to(op["k"], DType::Int64), {1});
  const Expr leading = ops::slice_by_index(order, Ints{0}, count, Ints{op->axis()});
  return {ops::gather_along_axis({op["x"], leading}, {{"axis", op->axis()}}), leading};
}

}  // namespace graphmill::lowering
