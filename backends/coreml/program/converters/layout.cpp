#include "ops/layout.h"

#include "backends/coreml/program/converters.h"
#include "lower/shapes.h"
#include "ops/algebra.h"
#include "ops/random.h"
#include "ops/shaping.h"

namespace graphmill::to_coreml {
namespace {

using namespace lowering;

/// Core ML reads a 0 in a shape as the size of the same axis only if the rank stays.
bool copies_across_ranks(const Op& op) {
  return op.rank() != op.result().rank() &&
         std::ranges::any_of(iota(0, op.result().rank()), [&](int64_t axis) { return may_copy_size(op, axis); });
}

void convert_reshape(MilCall& call) {
  call.pass("x");
  const Shape& sizes = call->result().shape();
  if (sizes.empty()) {
    object_unless(is_fixed(call->shape()), "Core ML does not squeeze a flexible axis");
    call.type = call->rank() == 0 ? "" : "squeeze";
    return call.set("axes", iota(0, call->rank()));
  }
  if (call->is_constant("shape") && std::ranges::count(sizes, false, &Dim::is_constant) <= 1) {
    return call.set("shape", map(sizes, [](const Dim& size) { return size.is_constant() ? size.value() : -1; }));
  }
  object_unless(!copies_across_ranks(*call), "Core ML cannot copy sizes to another rank");
  call.pass("shape");
}

Expr scalar_by_vector(Rewriter& op) {
  return op->result().rank() == 0 && !op->type().is_fixed() ? squeezed(reshaped(op["x"], {1}), {0}) : Expr();
}

void convert_axes(MilCall& call) {
  object_unless(!call->is(ops::squeeze) || !call->has("axes") || is_fixed(picked(call->shape(), call->axes())),
                "Core ML does not squeeze a flexible axis");
  object_unless(call->rank() != call->result().rank(), "Core ML needs at least one axis");
  call.need_rank(1);
  call.pass("x");
  Ints axes = call->has("axes") ? call->ints("axes") : iota(0, call->rank());
  if (!call->has("axes")) std::erase_if(axes, [&](int64_t axis) { return call->shape()[axis] != 1; });
  for (const int64_t axis : call->is(ops::squeeze) ? axes : Ints())
    object_unless(call->type().dim(axis) == 1, "coremltools squeezes no axis whose size is flexible");
  call.set("axes", normal_axes(axes, std::max(call->rank(), call->result().rank())));
}

MilConverters::Converter shuffle_converter(std::string_view factor) {
  return [factor](MilCall& call) {
    call.need_floats();
    const int64_t block = call->integer("block_size");
    object_unless(block > 1, "Core ML needs a block above 1");
    call.pass("x");
    if (!call->is(ops::pixel_unshuffle)) return call.set(factor, block);
    call.need(Target::IOS16);
    call.set_constant(factor, Tensor::scalar(block, DType::UInt32));
  };
}

void convert_fill(MilCall& call) {
  call.pass("shape");
  const Tensor value = call->tensor("value");
  call.set_constant("value", value.reshaped({}).cast(stored_type(value.dtype()),
                                                     is_float(value.dtype()) ? Overflow::Allow : Overflow::Saturate));
}

void convert_random(MilCall& call) {
  call.pass("shape");
  for (const auto& [name, value] : call->attributes()) {
    if (name != "dtype") call.set(name, value);
  }
}

}  // namespace

void add_layout_converters(MilConverters& converters) {
  converters.add({ops::shape, ops::tile}, &MilCall::pass_all);
  converters.add({ops::reshape}, convert_reshape);
  converters.add({ops::squeeze, ops::expand_dims}, convert_axes);
  converters.add({ops::transpose}, [](MilCall& call) {
    call.need_rank(1);
    call.pass("x");
    call.set("perm", ops::permutation(*call));
  });
  converters.add({ops::concat}, [](MilCall& call) {
    call.pass("values", call->operands());
    call.set("axis", call->axis());
    call.set("interleave", false);
  });
  converters.add({ops::split}, [](MilCall& call) {
    call.pass("x");
    call.set("split_sizes", call->ints("split_sizes"));
    call.set("axis", call->axis());
  });
  converters.add({ops::depth_to_space, ops::space_to_depth}, shuffle_converter("block_size"));
  converters.add({ops::pixel_shuffle}, shuffle_converter("upscale_factor"));
  converters.add({ops::pixel_unshuffle}, shuffle_converter("downscale_factor"));
  converters.add({ops::fill}, convert_fill);
  converters.add({ops::range_1d}, [](MilCall& call) {
    object_unless(has_scalar_operands(*call), "Core ML needs scalars");
    call.pass_all();
  });
  converters.add({ops::random_uniform, ops::random_normal}, convert_random);

  LoweringTable& lowerings = converters.lowerings;
  lowerings.add({ops::transpose, ops::tile}, [](Rewriter& op) { return op->rank() == 0 ? op["x"] : Expr(); });
  lowerings.add_if({ops::reshape}, copies_across_ranks, reshape_to_explicit_shape);
  lowerings.add({ops::reshape}, scalar_by_vector);
  lowerings.add({ops::range_1d}, range_of_scalars);
  lowerings.add({ops::random_uniform, ops::random_normal}, random_scalar_by_vector);
}

}  // namespace graphmill::to_coreml
