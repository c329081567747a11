#include "backends/coreml/program/converters.h"
#include "lower/attention.h"
#include "lower/matmul.h"
#include "lower/normalisation.h"
#include "ops/linear.h"
#include "ops/normalisation.h"
#include "tensor/strided.h"

namespace graphmill::to_coreml {
namespace {

using namespace lowering;

void convert_matmul(MilCall& call) {
  object_unless(!multiplies_vectors(*call), "Core ML needs matrices");
  call.pass_all();
  call.copy({"transpose_x", "transpose_y"});
}

void convert_linear(MilCall& call) {
  call.need_floats();
  call.pass_all_with_weights();
  if (!call->has("bias"))
    call.set_constant("bias", Tensor(stored_type(call->dtype()), {call->shape("weight")[0].value()}));
}

/// At rank 5, `batch_norm` crashes on a device.
void convert_channel_norm(MilCall& call) {
  call.need_rank(3, 4);
  call.pass_all_with_weights();
  call.copy({"epsilon"});
}

bool suits_batch_norm(const Op& op) { return op.rank() == 3 || op.rank() == 4; }

void convert_layer_norm(MilCall& call) {
  call.type = "layer_norm";
  call.pass_all_with_weights();
  if (call->has("beta") && !call->has("gamma")) {  // Core ML's type rule needs a gamma beside a beta
    const Tensor one = Tensor::scalar(1, stored_type(call->dtype()));
    call.set_constant("gamma", broadcast(one, fixed(call->shape("beta"))));
  }
  call.set("axes", call->is(ops::channel_norm) ? Ints{1} : iota(call->axis(), call->rank()));
  call.copy({"epsilon"});
}

/// Its layer norm would need an epsilon that float16 can hold.
bool suits_layer_norm(const Op& op) { return op.real("epsilon") == 0 || op.real("epsilon") >= 0x1p-24; }

void convert_local_response(MilCall& call) {
  call.need_rank(3, 4);
  object_unless(call->integer("size") % 2 == 1, "Core ML does not say where a window of even size lies");
  call.pass("x");
  call.copy({"size", "alpha", "beta", "k"});
}

/// With a mask whose shape is flexible, Core ML's attention fails on a device.
bool suits_attention(const Op& op) {
  const bool has_fixed_lengths = op.type().dim(-2).is_constant() && op.type("key").dim(-2).is_constant();
  return op.rank() >= 3 && batch_of(op.type()) == batch_of(op.result().type()) &&
         (!op.has("attn_mask") || op.type("attn_mask").is_fixed()) &&
         (has_fixed_lengths || !(op.has("attn_mask") || op.flag("is_causal")));
}

void convert_attention(MilCall& call) {
  call.need(Target::IOS18);
  object_unless(suits_attention(*call) && is_plain_attention(*call), "Core ML has only the plain form of attention");
  call.pass_all();
}

}  // namespace

void add_layer_converters(MilConverters& converters) {
  converters.add({ops::matmul}, convert_matmul);
  converters.add({ops::linear}, convert_linear);
  converters.add({ops::batch_norm, ops::instance_norm}, convert_channel_norm);
  converters.add({ops::layer_norm, ops::channel_norm}, convert_layer_norm);
  converters.add({ops::local_response_norm}, convert_local_response);
  converters.add({ops::scaled_dot_product_attention}, convert_attention);

  LoweringTable& lowerings = converters.lowerings;
  lowerings.add({ops::matmul}, matmul_of_matrices);
  lowerings.add({ops::layer_norm}, separate_affine);
  if (converters.in_float16()) lowerings.add_if({ops::rms_norm}, suits_layer_norm, rms_norm_as_layer_norm);
  lowerings.add_if({ops::group_norm}, suits_batch_norm, separate_affine_as_batch_norm);
  if (converters.target() >= Target::IOS18)
    lowerings.add_if({ops::scaled_dot_product_attention}, suits_attention, as_plain_attention);
}

}  // namespace graphmill::to_coreml
