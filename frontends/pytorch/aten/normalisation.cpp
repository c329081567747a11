#include "ops/normalisation.h"

#include "frontends/pytorch/aten/reduction.h"
#include "frontends/pytorch/table.h"
#include "ops/reduction.h"

namespace graphmill::from_pytorch {
namespace {

using namespace ops;

Ints axes_but(int64_t kept, int64_t rank) {
  Ints axes = iota(0, rank);
  std::erase(axes, kept);
  return axes;
}

/// Parameters may be kept in float32 beside a 16-bit input.
Expr parameter(Node& node, Node::Name name) { return node.tensor(name, node.self().dtype()); }

/// The mean, and one over the deviation, which the `native_` ops give for the sake of gradients.
Exprs statistics(const Expr& x, const Ints& axes, double epsilon, bool keep_dims) {
  const Expr variance = reduced(reduce_mean, square(x - reduced(reduce_mean, x, axes)), axes, keep_dims);
  return {reduced(reduce_mean, x, axes, keep_dims), rsqrt(variance + epsilon)};
}

bool gives_statistics(const Node& node) { return node.schema().name.find("native_") != std::string_view::npos; }

Exprs batch_normalisation(Node& node) {
  const Expr x = node.self();
  const double epsilon = node.real("eps");
  const Exprs scaling{parameter(node, "weight"), parameter(node, "bias")};
  if (!node.flag("training") && !node.flag("use_input_stats")) {
    const Expr y = batch_norm(joined({x, parameter(node, "running_mean"), parameter(node, "running_var")}, scaling),
                              {{"epsilon", epsilon}});
    const Expr nothing = node.builder().constant(Tensor(x.dtype(), {0}));
    return gives_statistics(node) ? Exprs{y, nothing, nothing} : y;
  }
  // Running statistics that do not move are of no consequence.
  require(!node.has("running_mean") || node.real("momentum") == 0,
          "the model was saved in training mode; call model.eval() first");
  node.ignore({"running_var"});
  if (node.flag("use_input_stats")) return instance_norm(joined({x}, scaling), {{"epsilon", epsilon}});
  const Exprs own = statistics(x, axes_but(1, x.rank()), epsilon, false);
  const auto by_channel = [&](const Expr& vector) { return along(vector, 1, x.rank()); };
  const Expr y = x.dim(0) == 1 && x.rank() > 2 ? instance_norm(joined({x}, scaling), {{"epsilon", epsilon}})
                                               : affine((x - by_channel(own[0])) * by_channel(own[1]),
                                                        by_channel(scaling[0]), by_channel(scaling[1]));
  return gives_statistics(node) ? Exprs(joined({y}, own)) : y;
}

Exprs group_normalisation(Node& node) {
  node.ignore({"N", "C", "HxW"});
  const Expr x = node.self();
  const int64_t groups = node.integer(node.either({"num_groups", "group"}));
  const Operands operands{x, parameter(node, "weight"), parameter(node, "bias")};
  const Attributes epsilon{{"epsilon", node.real("eps")}};
  const bool is_by_channel = x.rank() > 2 && x.dim(1) == groups;
  const Expr y =
      is_by_channel ? instance_norm(operands, epsilon) : group_norm(operands, joined(epsilon, {{"groups", groups}}));
  if (!gives_statistics(node)) return y;
  return joined({y}, statistics(reshaped(x, {x.dim(0), groups, -1}), {2}, node.real("eps"), false));
}

Exprs layer_normalisation(Node& node) {
  const Expr x = node.self();
  const int64_t axis = x.rank() - std::ssize(node.shape("normalized_shape"));
  const Expr y = layer_norm({x, parameter(node, "weight"), parameter(node, "bias")},
                            {{"axis", axis}, {"epsilon", node.real("eps")}});
  return gives_statistics(node) ? Exprs(joined({y}, statistics(x, iota(axis, x.rank()), node.real("eps"), true))) : y;
}

Expr root_mean_square_normalisation(Node& node) {
  const Expr x = node.self();
  const double epsilon = node.real("eps", x.dtype() == DType::Float64 ? 0x1p-52 : 0x1p-23);
  return rms_norm({x, parameter(node, "weight")},
                  {{"axis", -std::ssize(node.shape("normalized_shape"))}, {"epsilon", epsilon}});
}

/// Over all axes but `dim`, or over all if that is -1.
Expr norm_across(Node& node, double order) {
  const Expr v = node.self();
  const bool is_whole = node.integer("dim") == -1;
  return vector_norm(v, order, axes_but(is_whole ? -1 : node.axis(), v.rank()), !is_whole);
}

Exprs weight_normalisation(Node& node) {
  const Expr norm = norm_across(node, 2);
  const Expr weight = node.self() * (node.tensor("g") / norm);
  return node.schema().name == "aten::_weight_norm" ? weight : Exprs{weight, norm};
}

}  // namespace

void add_normalisation_importers(AtenTable& table) {
  table.add("batch_norm instance_norm native_batch_norm", batch_normalisation);
  table.add("_native_batch_norm_legit _native_batch_norm_legit_no_training", batch_normalisation);
  table.add("group_norm native_group_norm", group_normalisation);
  table.add("layer_norm native_layer_norm", layer_normalisation);
  table.add("rms_norm", root_mean_square_normalisation);
  table.add("_weight_norm _weight_norm_interface", weight_normalisation);
  table.add("norm_except_dim", [](Node& node) { return norm_across(node, node.real("pow")); });
}

}  // namespace graphmill::from_pytorch
