#include "ops/layout.h"

#include "backends/coreml/program/forms.h"
#include "backends/coreml/program/high_rank.h"
#include "ops/algebra.h"
#include "ops/random.h"
#include "ops/shaping.h"

namespace graphmill::to_coreml {
namespace {

/// Core ML reads a 0 in a shape as the size of the same axis only if the rank stays.
bool copies_across_ranks(const Op& op) {
  const auto may_be_zero = [](const Dim& size) { return size == 0 || size.is_unknown(); };
  return op.flag("copy_zeros") && op.rank() != op.result().rank() &&
         std::ranges::any_of(sublist(op.elements("shape"), 0, op.rank()), may_be_zero);
}

void reshape_form(Call& call) {
  call.pass("x");
  const Shape& sizes = call->result().shape();
  if (sizes.empty()) {
    call.type = call->rank() == 0 ? "" : "squeeze";
    return call.set("axes", iota(0, call->rank()));
  }
  if (call->is_constant("shape") && std::ranges::count(sizes, false, &Dim::is_constant) <= 1) {
    return call.set("shape", map(sizes, [](const Dim& size) { return size.is_constant() ? size.value() : -1; }));
  }
  require(!copies_across_ranks(*call), "Core ML cannot copy sizes to another rank");
  call.pass("shape");
}

Exprs reshape_to_own_sizes(Rewriter& op) {
  return copies_across_ranks(*op) ? ops::reshape(op["x"], asked_sizes(op)) : Expr();
}

void axes_form(Call& call) {
  require(call->rank() != call->result().rank(), "Core ML needs at least one axis");
  call.need_rank(1);
  call.pass("x");
  Ints axes = call->has("axes") ? call->ints("axes") : iota(0, call->rank());
  if (!call->has("axes")) std::erase_if(axes, [&](int64_t axis) { return call->shape()[axis] != 1; });
  call.set("axes", normal_axes(axes, std::max(call->rank(), call->result().rank())));
}

Forms::Form shuffle_form(std::string_view factor) {
  return [factor](Call& call) {
    call.need_floats();
    const int64_t block = call->integer("block_size");
    require(block > 1, "Core ML needs a block above 1");
    call.pass("x");
    if (!call->is(ops::pixel_unshuffle)) return call.set(factor, block);
    call.need(Target::IOS16);
    call.set_constant(factor, Tensor::scalar(block, DType::UInt32));
  };
}

void fill_form(Call& call) {
  call.pass("shape");
  const Tensor value = call->tensor("value");
  call.set_constant("value", value.reshaped({}).cast(stored_type(value.dtype()),
                                                     is_float(value.dtype()) ? Overflow::Allow : Overflow::Saturate));
}

bool has_scalar_operands(const Op& op) {
  return std::ranges::all_of(op.operands(), [](const Value* operand) { return operand->rank() == 0; });
}

Exprs range_of_scalars(Rewriter& op) {
  if (has_scalar_operands(*op)) return {};
  return ops::range_1d(reshaped(op["start"], {}), reshaped(op["end"], {}), reshaped(op["step"], {}));
}

void random_form(Call& call) {
  call.pass("shape");
  for (const auto& [name, value] : call->attributes()) {
    if (name != "dtype") call.set(name, value);
  }
}

Exprs random_scalar(Rewriter& op) {
  return op->result().rank() == 0 ? squeezed(op.rebuild({{"shape", Ints{1}}})[0], {0}) : Expr();
}

}  // namespace

void add_layout_forms(Forms& forms) {
  forms.add({ops::shape, ops::tile}, &Call::pass_all);
  forms.add({ops::reshape}, reshape_form);
  forms.add({ops::squeeze, ops::expand_dims}, axes_form);
  forms.add({ops::transpose}, [](Call& call) {
    call.need_rank(1);
    call.pass("x");
    call.set("perm", ops::permutation(*call));
  });
  forms.add({ops::concat}, [](Call& call) {
    call.pass("values", call->operands());
    call.set("axis", call->axis());
    call.set("interleave", false);
  });
  forms.add({ops::split}, [](Call& call) {
    call.pass("x");
    call.set("split_sizes", call->ints("split_sizes"));
    call.set("axis", call->axis());
  });
  forms.add({ops::depth_to_space, ops::space_to_depth}, shuffle_form("block_size"));
  forms.add({ops::pixel_shuffle}, shuffle_form("upscale_factor"));
  forms.add({ops::pixel_unshuffle}, shuffle_form("downscale_factor"));
  forms.add({ops::fill}, fill_form);
  forms.add({ops::range_1d}, [](Call& call) {
    require(has_scalar_operands(*call), "Core ML needs scalars");
    call.pass_all();
  });
  forms.add({ops::random_uniform, ops::random_normal}, random_form);

  forms.add_lowering({ops::transpose, ops::tile}, [](Rewriter& op) { return op->rank() == 0 ? op["x"] : Expr(); });
  forms.add_lowering({ops::reshape}, reshape_to_own_sizes);
  forms.add_lowering({ops::range_1d}, range_of_scalars);
  forms.add_lowering({ops::random_uniform, ops::random_normal}, random_scalar);
}

}  // namespace graphmill::to_coreml
