#include "passes/layout/relayout.h"

#include "ir/fold.h"
#include "ops/algebra.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/normalisation.h"
#include "ops/quantisation.h"
#include "ops/reduction.h"
#include "ops/resize.h"
#include "ops/shaping.h"
#include "ops/window.h"
#include "passes/common/graph.h"

namespace graphmill::passes {
namespace {

bool is_quantiser(const Op& op) { return op.is(ops::quantize) || op.is(ops::dequantize); }
bool is_single(const Value* value) { return !value || value->shape() == Shape(value->rank(), 1); }

bool has_tensors_of_known_rank(const Op& op) {
  const auto is_known = [](const Value* value) {
    return !value || (value->type().is_tensor() && value->type().has_rank());
  };
  return !op.def().is_opaque() && !op.def().has_effects && op.operand_count() > 0 && op.operand(0) &&
         op.result_count() > 0 && std::ranges::all_of(op.operands(), is_known) &&
         std::ranges::all_of(op.results(), is_known);
}

Ints all_but(const Ints& dropped, int64_t rank) {
  Ints axes = iota(0, rank);
  std::erase_if(axes, [&](int64_t axis) { return contains(dropped, axis); });
  return axes;
}

/// The axes of a reduction, or those that a view or a gather drops.
std::optional<Ints> dropped_axes(const Op& op) {
  if (op.is(ops::shape)) return iota(0, op.rank());
  if (is_view(&op)) return extra_ones(op.shape(), op.result().shape());
  if (op.is(ops::gather) && op.rank("indices") == 0) return Ints{op.axis()};
  if (!op.def().is_reduction || op.flag("keep_dims")) return std::nullopt;
  return op.def().has_operand("axes") ? op.axes() : Ints{op.axis()};
}

/// The axes that a slice has bounds for.
Ints sliced_axes(const Op& op) { return op.has("axes") ? op.axes() : iota(0, op.type("begin").dim(0).value()); }

}  // namespace

bool takes_any_layout(const Op& op) {
  const OpDef& def = op.def();
  if (!has_tensors_of_known_rank(op) || layout_rank(op) < 2 || is_weight(op.result())) return false;
  if (def.is_elementwise || def.works_along_axis || op.is(ops::shape)) return true;
  if (is_quantiser(op)) return op.integer("block_size") == 0;
  if (op.is(ops::pad) || op.is(ops::tile)) return true;
  if (op.is(ops::slice_by_index)) return op.is_constant("axes") && op.type("begin").is_fixed() && op.rank("begin") == 1;
  if (op.is(ops::gather)) return op.rank("indices") <= 1 && !is_weight(*op.operand(0));
  if (op.is(ops::cumsum) || op.is(ops::cumprod)) return op.is_constant("axis");
  if (is_view(&op)) return op.result().rank() < op.rank() && dropped_axes(op).has_value();
  return def.is_reduction && (!def.has_operand("axes") || op.is_constant("axes"));
}

bool has_channels_first_form(const Op& op) {
  if (!has_tensors_of_known_rank(op) || op.rank() < 3 || op.rank() > 5 || !is_float(op.dtype())) return false;
  const int64_t last = op.rank() - 1;
  if (op.is(ops::layer_norm)) return op.axis() == last;
  if (op.is(ops::resize)) {
    const Ints axes = ops::resized_axes(op);
    return !contains(axes, 0) && !contains(axes, last);
  }
  const bool is_product = op.is(ops::linear) || (op.is(ops::matmul) && !op.flag("transpose_x"));
  return is_product && op.operand(1)->rank() == 2 && is_weight(*op.operand(1));
}

Ints to_channels_first(int64_t rank) { return joined({0, rank - 1}, iota(1, rank - 1)); }

bool is_weight(const Value& value) {
  const Op* op = value.producer();
  if (!op) return value.constant() != nullptr;
  return has_constant_operands(*op) &&
         (op->is(ops::cast) || (op->is(ops::dequantize) && op->integer("block_size") == 0));
}

int64_t layout_rank(const Op& op) { return op.def().is_elementwise ? op.result().rank() : op.operand(0)->rank(); }

Values laid_out_operands(const Op& op) {
  Values operands = op.def().is_elementwise || op.is(ops::concat) ? op.operands() : Values{op.operand(0)};
  std::erase_if(operands, is_single);
  return operands;
}

std::optional<Ints> remaining_axes(const Op& op) {
  const std::optional<Ints> dropped = dropped_axes(op);
  return dropped ? std::optional(all_but(*dropped, op.rank())) : std::nullopt;
}

Ints restoring(const Op& op, const Ints& perm) {
  const std::optional<Ints> axes = remaining_axes(op);
  return ops::inverse_permutation(axes ? restricted(perm, *axes) : perm);
}

std::optional<Ints> original_axes(const Op& view) {
  if (!is_view(&view) || !view.type().has_rank() || !view.result().type().has_rank()) return std::nullopt;
  const std::optional<Ints> added = extra_ones(view.result().shape(), view.shape());
  return added && !added->empty() ? std::optional(all_but(*added, view.result().rank())) : std::nullopt;
}

Ints restricted(const Ints& perm, const Ints& axes) {
  Ints order;
  for (const int64_t axis : perm) {
    if (contains(axes, axis)) order.push_back(std::ranges::find(axes, axis) - axes.begin());
  }
  return order;
}

Relayout::Relayout(const Ints& perm) : perm_(perm), inverse_(ops::inverse_permutation(perm)) {}

/// Axes of size 1 are added after the transpose, so that it can meet one that came before them.
Expr Relayout::turned(const Expr& x) {
  Value*& known = turned_[x.get()];
  const bool is_gone = known && known->producer() && !known->producer()->parent();
  if (known && !is_gone) return x.builder().use(known);
  const int64_t rank = std::ssize(perm_);
  const std::optional<Ints> original = x->producer() ? original_axes(*x->producer()) : std::nullopt;
  const Expr source = original ? x.builder().use(x->producer()->operand(0)) : x;
  const Ints axes = map(original.value_or(iota(0, x.rank())), [&](int64_t axis) { return axis + rank - x.rank(); });
  const Expr result = unsqueezed(retransposed(source, restricted(perm_, axes)), picked(inverse_, all_but(axes, rank)));
  known = result.get();
  return result;
}

Expr Relayout::with_channels_first(Rewriter& op, const Expr& x) const {
  if (op->is(ops::layer_norm))
    return ops::channel_norm({x, op["gamma"], op["beta"]}, {{"epsilon", op->real("epsilon")}});
  const Expr matrix = op.operands()[1];
  const bool has_outputs_first = op->is(ops::linear) || op->flag("transpose_y");
  const Expr kernel = unsqueezed(has_outputs_first ? matrix : transposed(matrix, {1, 0}), iota(2, x.rank()));
  return ops::conv(x, kernel, op->is(ops::linear) ? op["bias"] : Expr());
}

Exprs Relayout::renumbered(Rewriter& op, Exprs operands) const {
  const OpDef& def = op->def();
  const auto operand = [&](std::string_view name) -> Expr& { return operands[def.position_of(name)]; };
  const auto new_axes = [&](const Ints& axes) { return picked(inverse_, normal_axes(axes, std::ssize(perm_))); };
  Attributes changes;
  if (op->is(ops::pad)) {
    const Ints sides = map(iota(0, 2 * op->rank()), [&](int64_t i) { return 2 * perm_[i / 2] + i % 2; });
    operand("pad") = gathered(op["pad"], sides, 0);
  } else if (op->is(ops::tile)) {
    operand("reps") = gathered(op["reps"], perm_, 0);
  } else if (op->is(ops::slice_by_index)) {
    operand("axes") = op.ints(new_axes(sliced_axes(*op)));
  } else if (op->is(ops::resize)) {
    changes = {{"axes", op->ints("axes").empty() ? inverse_ : new_axes(op->ints("axes"))}};
  } else if (def.has_operand("axes")) {
    if (op->has("axes")) operand("axes") = op.ints(new_axes(op->axes()));
  } else if (def.has_operand("axis")) {
    operand("axis") = op.scalar(static_cast<double>(new_axes(op->ints("axis")).at(0)), DType::Int64);
  } else if (find_attribute(op->attributes(), "axis")) {
    const bool is_unused = is_quantiser(*op) && is_single(op->operand("scale")) && is_single(op->operand("zero_point"));
    if (!is_unused) changes = {{"axis", inverse_[op->axis()]}};
  }
  return op.build_all(def, operands, updated(op->attributes(), changes));
}

Exprs Relayout::rebuild(Rewriter& op) {
  const Values laid_out = laid_out_operands(*op);
  const HashSet<const Value*> turns(laid_out.begin(), laid_out.end());
  const bool turns_all = op->def().is_elementwise || op->is(ops::concat);
  Exprs operands = op.operands();
  for (Expr& operand : std::span(operands).first(turns_all ? operands.size() : 1)) {
    if (turns.contains(operand.get())) operand = turned(operand);
  }
  if (op->is(ops::shape)) return gathered(ops::shape(operands[0]), inverse_, 0);
  Exprs results;
  if (is_view(&*op)) {
    const std::optional<Ints> dropped = dropped_axes(*op);
    if (dropped) results = squeezed(operands[0], picked(inverse_, *dropped));
  } else if (op->is(ops::layer_norm) || op->is(ops::linear) || op->is(ops::matmul)) {
    results = with_channels_first(op, operands[0]);
  } else {
    results = renumbered(op, operands);
  }
  return map(results, [&](const Expr& y) { return transposed(y, restoring(*op, perm_)); });
}

}  // namespace graphmill::passes
