#include "ops/indexing.h"

#include "backends/coreml/program/forms.h"
#include "backends/coreml/program/integers.h"
#include "ops/algebra.h"

namespace graphmill::to_coreml {
namespace {

bool has_negative_constants(const Op& op) {
  return op.is_constant("indices") && op.constant("indices").statistics().min < 0;
}

/// Core ML's ops along an axis need data and indices to agree on all the others. A scatter's type rule must see that
/// they do, and a package has no names for flexible sizes.
bool other_axes_agree(const Op& op) {
  Shape sizes = op.shape("indices");
  sizes[op.axis()] = 1;
  if (op.is(ops::scatter_along_axis) && !is_fixed(sizes)) return false;
  sizes[op.axis()] = op.shape()[op.axis()];
  return sizes == op.shape();
}

void indexing_form(Call& call) {
  call.need_numbers();
  require(!has_negative_constants(*call), "Core ML takes no negative indices");
  const bool scatters = call->def().has_operand("updates");
  call.pass_as(scatters ? "data" : "x", "x");
  call.pass("indices");
  if (scatters) {
    call.pass("updates");
    call.copy({"mode"});
  }
  if (!call->is(ops::scatter_nd)) call.set("axis", call->axis());
  if (call.is_from(Target::IOS17)) call.set("validate_indices", false);
}

/// This crashes on a device.
bool picks_one_at_highest_rank(const Op& op) { return op.rank() == highest_rank && op.rank("indices") == 0; }

void gather_form(Call& call) {
  require(!picks_one_at_highest_rank(*call), "Core ML needs a vector of indices at this rank");
  indexing_form(call);
  if (call.is_from(Target::IOS16)) call.set("batch_dims", 0);
}

Exprs gather_by_vector(Rewriter& op) {
  if (!picks_one_at_highest_rank(*op)) return {};
  return squeezed(op.rebuild({{"indices", reshaped(op["indices"], {1})}})[0], {op->axis()});
}

/// The same op on the flattened data, where there are no other axes.
Exprs along_the_only_axis(Rewriter& op) {
  if (other_axes_agree(*op)) return {};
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

Exprs scatter_nd_of_rows(Rewriter& op) {
  if (op->rank("indices") > 1) return {};
  return op.rebuild({{"indices", unsqueezed(op["indices"], {0})}, {"updates", unsqueezed(op["updates"], {0})}});
}

}  // namespace

// `gather_nd` has no form: with indices that are computed, it gives wrong rows on a device.
void add_indexing_forms(Forms& forms) {
  forms.add({ops::gather}, gather_form);
  forms.add({ops::gather_along_axis, ops::scatter_along_axis}, [](Call& call) {
    require(other_axes_agree(*call), "Core ML needs indices as large as the data on the other axes");
    indexing_form(call);
  });
  forms.add({ops::scatter_nd}, [](Call& call) {
    require(call->rank("indices") > 1, "Core ML needs a list of places");
    indexing_form(call);
  });
  forms.add({ops::non_zero}, &Call::pass_all);

  const Forms::Defs all = {ops::gather, ops::gather_along_axis, ops::scatter_along_axis, ops::scatter_nd};
  forms.add_lowering(all, bools_as_integers);
  forms.add_lowering(all,
                     [](Rewriter& op) { return has_negative_constants(*op) ? with_indices_from_front(op) : Exprs(); });
  forms.add_lowering({ops::gather}, gather_by_vector);
  forms.add_lowering({ops::gather_along_axis, ops::scatter_along_axis}, along_the_only_axis);
  forms.add_lowering({ops::scatter_nd}, scatter_nd_of_rows);
}

}  // namespace graphmill::to_coreml
