#include "ops/layout.h"

#include "backends/program/forms.h"
#include "backends/program/high_rank.h"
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

Ints sliced_axes(const Op& op) {
  return normal_axes(op.has("axes") ? op.ints("axes") : iota(0, op.shape("begin").at(0).value()), op.rank());
}

bool has_constant_bounds(const Op& op) { return op.is_constant("begin") && op.is_constant("end"); }

void slice_form(Call& call) {
  const int64_t rank = call->rank();
  const Ints axes = sliced_axes(*call);
  require(has_constant_bounds(*call) || axes == iota(0, rank), "Core ML needs bounds for every axis");
  call.need_rank(1);
  const Shape begins = call->elements("begin");
  const Shape ends = call->elements("end");
  const std::vector<ops::SliceRange> ranges = ops::slice_ranges(*call);
  Ints begin(rank, 0);
  Ints end(rank, 0);
  Ints stride(rank, 1);
  std::vector<bool> begin_mask(rank, true);
  std::vector<bool> end_mask(rank, true);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i];
    const Dim& size = call->shape()[axis];
    const auto& [first, count, step] = ranges[axis];
    stride[axis] = call->has("stride") ? call->ints("stride")[i] : 1;
    const bool is_forward = stride[axis] > 0;
    begin_mask[axis] = first == (is_forward ? 0 : size - 1);
    end_mask[axis] = is_forward ? surely_at_most(size, ends[i]) : surely_at_most(ends[i], -1 - size);
    if (!has_constant_bounds(*call)) continue;
    begin[axis] = first.is_constant() ? first.value() : begins[i].value();
    end[axis] = end_mask[axis] ? 0 : ends[i].value();
  }
  call.pass("x");
  if (has_constant_bounds(*call)) {
    call.set("begin", begin);
    call.set("end", end);
  } else {
    call.pass("begin");
    call.pass("end");
  }
  call.set("stride", stride);
  call.set_constant("begin_mask", Tensor::vector(begin_mask));
  call.set_constant("end_mask", Tensor::vector(end_mask));
}

Exprs slice_on_every_axis(Rewriter& op) {
  const int64_t rank = op->rank();
  const Ints axes = sliced_axes(*op);
  if (axes.empty()) return op["x"];
  if (has_constant_bounds(*op) || axes == iota(0, rank)) return {};
  const auto for_every_axis = [&](const Expr& given, int64_t other) {
    Exprs entries(rank, op.ints({other}));
    for (int64_t i = 0; i < std::ssize(axes); ++i) entries[axes[i]] = sliced(cast_to(given, DType::Int64), 0, i, i + 1);
    return concatenated(entries, 0);
  };
  return ops::slice_by_index(op["x"], for_every_axis(op["begin"], 0), for_every_axis(op["end"], to_the_end),
                             iota(0, rank), op["stride"] ? for_every_axis(op["stride"], 1) : Expr());
}

void pad_form(Call& call) {
  call.need_floats();
  call.need_rank(1);
  const std::string& mode = call->text("mode");
  require(mode != "wrap", "Core ML cannot pad by wrapping");
  require(is_natural(*call->operand("pad")), "Core ML cannot pad by a negative amount");
  const Shape amounts = call->elements("pad");
  for (int64_t i = 0; i < std::ssize(amounts) && mode != "constant"; ++i) {
    const Dim room = call->shape()[i / 2] - (mode == "reflect" ? 1 : 0);
    require(amounts[i] == 0 || (i / 2 >= call->rank() - 2 && !surely_at_most(room + 1, amounts[i])),
            "Core ML can {} only on the last two axes, and only once", mode);
  }
  call.pass("x");
  call.pass("pad");
  call.copy({"mode"});
  call.set("constant_val", call->has("constant_val") ? call->real("constant_val") : 0.0);
}

/// For amounts of which not even the sign is known. The decomposition deals with all others.
Exprs crop_and_then_pad(Rewriter& op) {
  if (is_natural(*op["pad"]) || std::ranges::none_of(op->elements("pad"), &Dim::is_unknown)) return {};
  const Expr amounts = cast_to(op["pad"], DType::Int64);
  const Expr cuts = ops::minimum(amounts, 0);
  const Expr kept = ops::slice_by_index(op["x"], -sliced(cuts, 0, 0, to_the_end, 2),
                                        ops::shape(op["x"]) + sliced(cuts, 0, 1, to_the_end, 2));
  return op.rebuild({{"x", kept}, {"pad", ops::maximum(amounts, 0)}});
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
  forms.add({ops::slice_by_index}, slice_form);
  forms.add({ops::pad}, pad_form);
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
  forms.add_lowering({ops::slice_by_index}, slice_on_every_axis);
  forms.add_lowering({ops::pad}, crop_and_then_pad);
  forms.add_lowering({ops::range_1d}, range_of_scalars);
  forms.add_lowering({ops::random_uniform, ops::random_normal}, random_scalar);
}

}  // namespace graphmill::to_coreml
