#include "ops/normalisation.h"

#include "ops/algebra.h"
#include "ops/define.h"
#include "ops/reduction.h"

namespace graphmill::ops {
namespace {

/// `parameter_shape` is the shape of every operand but `x`.
OpDef norm(OpDef def, Shape (*parameter_shape)(const Op&)) {
  def.operands = joined(joined({data("x")}, def.operands), {maybe(data("gamma")), maybe(data("beta"))});
  def.attributes.push_back({"epsilon", 1e-5});
  def.accepts = Accepts::Floats;
  def.infer = shaped([parameter_shape](const Op& op) {
    for (const OperandSpec& spec : sublist(op.def().operands, 1)) expect_shape(op, spec.name, parameter_shape(op));
    return op.shape();
  });
  return def;
}

Shape per_channel(const Op& op) { return {op.type().dim(1)}; }

Shape per_channel_in_groups(const Op& op) {
  const int64_t groups = op.integer("groups");
  const Dim& channels = op.type().dim(1);
  require(groups > 0 && !surely_differ(channels / groups * groups, channels), "{} groups do not divide {} channels",
          groups, channels);
  return {channels};
}

Shape per_element(const Op& op) { return sublist(op.shape(), op.axis()); }

Expr to_unit_size(const Expr& x, const Ints& axes, double epsilon) {
  return x * rsqrt(reduced(reduce_mean, square(x), axes) + epsilon);
}

Expr by_channel(Rewriter& op, std::string_view operand) { return along(op[operand], 1, op->rank()); }

/// Normalises all but the first two axes of `x`, and then scales and shifts each channel.
Expr norm_each_slice(Rewriter& op, const Expr& x) {
  const Expr unit = x.rank() == 2 ? x * 0 : layer_norm({x}, {{"axis", 2}, {"epsilon", op->real("epsilon")}});
  return affine(reshaped(unit, op->shape()), by_channel(op, "gamma"), by_channel(op, "beta"));
}

Expr batch_norm_formula(Rewriter& op) {
  const Expr scale = affine(rsqrt(op["variance"] + op->real("epsilon")), op["gamma"], {});
  return affine(op["x"] - by_channel(op, "mean"), along(scale, 1, op->rank()), by_channel(op, "beta"));
}

Expr group_norm_formula(Rewriter& op) {
  const int64_t groups = op->integer("groups");
  const Shape& x = op->shape();
  return norm_each_slice(op, reshaped(op["x"], {x[0], groups, x[1] / groups * product(sublist(x, 2))}));
}

Expr channel_norm_formula(Rewriter& op) {
  const Expr centred = op["x"] - reduced(reduce_mean, op["x"], {1});
  return affine(to_unit_size(centred, {1}, op->real("epsilon")), by_channel(op, "gamma"), by_channel(op, "beta"));
}

Expr layer_norm_formula(Rewriter& op) {
  const Ints axes = iota(op->axis(), op->rank());
  const Expr centred = op["x"] - reduced(reduce_mean, op["x"], axes);
  return affine(to_unit_size(centred, axes, op->real("epsilon")), op["gamma"], op["beta"]);
}

Expr rms_norm_formula(Rewriter& op) {
  return affine(to_unit_size(op["x"], iota(op->axis(), op->rank()), op->real("epsilon")), op["gamma"], op["beta"]);
}

Expr local_response_formula(Rewriter& op) {
  const int64_t size = op->integer("size");
  const Dim channels = op->shape()[1];
  const Shape none(op->rank() - 2, 0);
  const Expr squares = padded(square(op["x"]), joined({(size - 1) / 2}, none), joined({size / 2}, none));
  Expr total;
  for (const int64_t shift : iota(0, size)) total = affine(sliced(squares, 1, shift, channels + shift), {}, total);
  return op["x"] / pow(total * (op->real("alpha") / static_cast<double>(size)) + op->real("k"), op->real("beta"));
}

}  // namespace

const OpDef batch_norm = norm({.name = "batch_norm",
                               .operands = {data("mean"), data("variance")},
                               .attributes = {{"momentum", 0.9}},
                               .decompose = batch_norm_formula},
                              per_channel);
const OpDef instance_norm = norm(
    {.name = "instance_norm", .decompose = [](Rewriter& op) { return norm_each_slice(op, op["x"]); }}, per_channel);
const OpDef group_norm =
    norm({.name = "group_norm", .attributes = {required("groups", 1)}, .decompose = group_norm_formula},
         per_channel_in_groups);
const OpDef channel_norm = norm({.name = "channel_norm", .decompose = channel_norm_formula}, per_channel);
const OpDef layer_norm =
    norm({.name = "layer_norm", .attributes = {{"axis", -1}}, .decompose = layer_norm_formula}, per_element);
const OpDef rms_norm =
    norm({.name = "rms_norm", .attributes = {{"axis", -1}}, .decompose = rms_norm_formula}, per_element);

const OpDef local_response_norm{
    .name = "local_response_norm",
    .operands = {data("x")},
    .attributes = {required("size", 1), {"alpha", 1e-4}, {"beta", 0.75}, {"k", 1.0}},
    .accepts = Accepts::Floats,
    .infer = shaped([](const Op& op) {
      constexpr int64_t widest = 1 << 12;
      require(op.rank() >= 2, "needs a channel axis, which {} lacks", op.type());
      require(op.integer("size") > 0 && op.integer("size") <= widest, "size must be from 1 to {}", widest);
      return op.shape();
    }),
    .decompose = local_response_formula,
};

void add_normalisation_ops(OpTable& table) {
  table.add("normalisation",
            {batch_norm, instance_norm, group_norm, channel_norm, layer_norm, rms_norm, local_response_norm});
}

}  // namespace graphmill::ops
