#include "frontends/keras/call.h"
#include "import/promotion.h"
#include "ops/linear.h"

namespace graphmill::from_keras {
namespace {

Exprs operands_of(const Call& call) {
  const Exprs operands = map(call.inputs().one_or_more(), [&](const Argument& x) { return call.tensor(x); });
  require(!operands.empty(), "needs an input");
  return promoted(operands);
}

/// Keras 3.0 to 3.3 does not look for masks in a list.
Exprs masks_of(const Call& call) {
  const bool are_seen = !call.is_keras3() || call.import.version.is_at_least(3, 4);
  return map(call.inputs().one_or_more(), [&](const Argument& x) { return are_seen ? x.mask() : Expr(); });
}

bool all_present(const Exprs& masks) { return std::ranges::all_of(masks, &Expr::operator bool); }

/// Of those that are present.
Expr combined(const OpDef& def, const Exprs& all) {
  Expr total;
  for (const Expr& x : all) total = total && x ? def(total, x) : total ? total : x;
  return total;
}

/// The operands, lined up by new axes after the batch. It also sets the mask of the result.
Exprs lined_up(Call& call) {
  const Exprs masks = masks_of(call);
  if (!call.is_keras3()) call.masks = {combined(ops::logical_and, masks)};
  if (call.is_keras3() && all_present(masks)) call.masks = {combined(ops::logical_or, masks)};
  const Exprs operands = operands_of(call);
  const int64_t rank = std::ranges::max(map(operands, std::mem_fn(&Expr::rank)));
  return map(operands, [&](const Expr& x) { return unsqueezed(x, iota(1, 1 + rank - x.rank())); });
}

/// Keras 3 leaves the masked elements of its operands out.
Exprs element_masks(const Call& call, const Exprs& operands) {
  Exprs masks = masks_of(call);
  for (std::size_t i = 0; i < masks.size(); ++i) {
    const bool is_seen = call.is_keras3() && masks[i] && masks[i].rank() + 1 == operands[i].rank();
    masks[i] = is_seen ? unsqueezed(masks[i], {-1}) : Expr();
  }
  return masks;
}

Expr multiply(Call& call) {
  Exprs factors = lined_up(call);
  const Exprs masks = element_masks(call, factors);
  for (std::size_t i = 0; i < factors.size(); ++i) {
    if (masks[i]) factors[i] = ops::select(masks[i], factors[i], 1);
  }
  const Expr y = combined(ops::mul, factors);
  return all_present(masks) ? ops::select(combined(ops::logical_or, masks), y, 0) : y;
}

Expr extreme(Call& call, const OpDef& def) {
  const Exprs operands = lined_up(call);
  const Exprs masks = element_masks(call, operands);
  Expr y = operands[0];
  Expr is_present = masks[0];
  for (std::size_t i = 1; i < operands.size(); ++i) {
    const Expr x = masks[i] ? ops::select(masks[i], operands[i], y) : operands[i];
    y = def(is_present ? ops::select(is_present, y, x) : y, x);
    is_present = is_present && masks[i] ? is_present | masks[i] : Expr();
  }
  return y;
}

Expr concatenate(Call& call) {
  const Exprs parts = operands_of(call);
  const int64_t axis = call["axis"].integer(-1);
  Exprs masks = masks_of(call);
  if (std::ranges::none_of(masks, &Expr::operator bool)) return concatenated(parts, axis);
  const int64_t rank = parts[0].rank();
  if (normal_axis(axis, rank) < rank - 1) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (!masks[i]) masks[i] = full(call.builder(), sublist(parts[i].shape(), 0, -1), 1, DType::Bool);
    }
    call.masks = {concatenated(masks, normal_axis(axis, rank))};
  } else if (!call.is_keras3()) {
    call.masks = {combined(ops::logical_and, masks)};
  } else {  // a part without a mask is present throughout, and one such is enough
    call.masks = {all_present(masks) ? combined(ops::logical_or, masks)
                                     : full(call.builder(), sublist(parts[0].shape(), 0, -1), 1, DType::Bool)};
  }
  return concatenated(parts, axis);
}

Expr dot(Call& call) {
  Exprs pair = operands_of(call);
  const Ints given = call["axes"].ints();
  require(pair.size() == 2 && !given.empty(), "needs two inputs and their axes");
  Shape kept{pair[0].dim(0)};
  for (const int64_t i : {0, 1}) {
    const int64_t axis = normal_axis(i == 0 ? given.front() : given.back(), pair[i].rank());
    require(axis > 0, "cannot sum over the batch");
    Expr x = call["normalize"].flag() ? unit_length(pair[i], {axis}, call.is_keras3() ? 1e-14 : 1e-12) : pair[i];
    x = moved_axis(x, axis, -1);
    const Shape others = sublist(x.shape(), 1, -1);
    kept = joined(kept, others);
    pair[i] = reshaped(x, {x.dim(0), product(others), x.dim(-1)});
  }
  const Expr y = ops::matmul({pair[0], pair[1]}, {{"transpose_y", true}});
  return reshaped(y, kept.size() == 1 ? Shape{kept[0], 1} : kept);
}

}  // namespace

void add_merging_layers(Importers& table) {
  table.add("Add", [](Call& call) { return combined(ops::add, lined_up(call)); });
  table.add("Subtract", [](Call& call) { return combined(ops::sub, lined_up(call)); });
  table.add("Average", [](Call& call) {
    const Exprs terms = lined_up(call);
    return cast_to(combined(ops::add, terms), call.dtype()) / std::ssize(terms);
  });
  table.add("Multiply", multiply);
  table.add("Maximum", [](Call& call) { return extreme(call, ops::maximum); });
  table.add("Minimum", [](Call& call) { return extreme(call, ops::minimum); });
  table.add("Concatenate", concatenate);
  table.add("Dot", dot);
}

}  // namespace graphmill::from_keras
