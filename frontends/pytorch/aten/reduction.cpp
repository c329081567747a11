#include "frontends/pytorch/aten/reduction.h"

#include "frontends/pytorch/aten/parts.h"
#include "frontends/pytorch/table.h"
#include "ops/coordinates.h"
#include "ops/formulas/matrices.h"
#include "ops/reduction.h"

namespace graphmill::from_pytorch {
namespace {

using namespace ops;
using enum DType;

/// No `dim`, or an empty one, means all axes.
Ints axes_of(Node& node) {
  const Ints given = node.ints("dim");
  const int64_t rank = node.self().rank();
  return given.empty() || rank == 0 ? iota(0, rank) : normal_axes(given, rank);
}

Expr over(const OpDef& reduction, const Expr& x, const Ints& axes, bool keep_dims) {
  return axes.empty() ? x : reduced(reduction, x, axes, keep_dims);
}

Expr over_axes(Node& node, const OpDef& reduction, const Expr& x) {
  return over(reduction, x, axes_of(node), node.flag("keepdim"));
}

/// Integers and bools add up in int64.
Expr summand(Node& node) {
  return node.tensor("self", node.dtype(is_float(node.self().dtype()) ? node.self().dtype() : Int64));
}

Expr real_operand(Node& node) { return floating(node.tensor("self", node.dtype(node.self().dtype()))); }

Expr without_nan(const Expr& x) { return is_float(x.dtype()) ? select(is_nan(x), 0, x) : x; }

Importer of_truth(const OpDef& reduction) {
  return [&reduction](Node& node) {
    const bool takes_none = node["dim"].is_sequence() && node.ints("dim").empty();
    const Expr verdict =
        over(reduction, node.tensor("self", Bool), takes_none ? Ints() : axes_of(node), node.flag("keepdim"));
    return cast_to(verdict, node.self().dtype() == UInt8 ? UInt8 : Bool);
  };
}

Expr position_of(Node& node, const OpDef& extreme) {
  const Expr x = node.self().dtype() == Bool ? node.tensor("self", Int32) : node.self();
  const bool keeps = node.flag("keepdim");
  if (node.has("dim") && x.rank() > 0) return extreme({x}, {{"axis", node.axis()}, {"keep_dims", keeps}});
  return unsqueezed(extreme(flattened(x)), iota(0, keeps ? x.rank() : 0));
}

Importer extreme(const OpDef& of_two, const OpDef& of_bools, const OpDef& value, const OpDef& position) {
  return [&](Node& node) -> Result {
    if (node.has("other"))
      return node.builder().build(node.common_type({"self", "other"}) == Bool ? of_bools : of_two,
                                  node.promoted({"self", "other"}));
    const Expr values = over_axes(node, value, node.self());
    return node.has("dim") ? Exprs{values, position_of(node, position)} : values;
  };
}

/// The variance, or its root, and the mean.
Exprs moments(Node& node) {
  const Expr x = node.self();
  const Ints axes = axes_of(node);
  const double correction = node.has("unbiased") ? node.real("unbiased") : node.real("correction", 1);
  const Expr squares = square(x - over(reduce_mean, x, axes, true));
  Expr variance = over_axes(node, reduce_mean, squares);
  if (correction != 0) {
    const Expr count = size_as(node.builder(), product(picked(x.shape(), axes)), coordinate_type(x.dtype()));
    variance = variance * cast_to(count / maximum(count - correction, 0), x.dtype());
  }
  return {node.schema().name.starts_with("aten::std") ? sqrt(variance) : variance, over_axes(node, reduce_mean, x)};
}

Expr matrix_norm(Node& node, const IValue& order) {
  const Expr x = real_operand(node);
  const Ints axes = axes_of(node);
  require(axes.size() == 2, "needs two axes, not {}", axes);
  if (order == IValue(std::string("fro"))) return over_axes(node, reduce_l2_norm, x);
  const bool is_nuclear = order == IValue(std::string("nuc"));
  const OpDef& last = is_nuclear ? reduce_sum : order.real() > 0 ? reduce_max : reduce_min;
  if (!is_nuclear && std::abs(order.real()) != 2)
    return over_axes(node, last, reduced(reduce_l1_norm, x, {axes[std::abs(order.real()) == 1 ? 0 : 1]}));
  Ints perm = iota(0, x.rank());
  std::erase_if(perm, [&](int64_t axis) { return contains(axes, axis); });
  const Expr norm = reduced(last, formulas::singular_values(transposed(x, joined(perm, axes))), {-1}, false);
  return node.flag("keepdim") ? unsqueezed(norm, axes) : norm;
}

Expr norm(Node& node) {
  const double order = node.real(node.either({"p", "ord"}), 2);
  return vector_norm(real_operand(node), order, axes_of(node), node.flag("keepdim"));
}

Importer cumulative(const OpDef& def) {
  return [&def](Node& node) {
    const int64_t axis = node.axis();
    return node.self().rank() == 0 ? summand(node) : def(summand(node), axis);
  };
}

/// Combines each element with all before it, by doubling the reach.
Exprs running(Node& node, Exprs x, const std::function<Exprs(const Exprs& earlier, const Exprs& later)>& combine) {
  const int64_t axis = node.axis();
  const double longest = x[0].rank() == 0 ? 1 : std::min<double>(x[0].dim(axis).bounds().max, largest_dim);
  for (int64_t reach = 1; static_cast<double>(reach) < longest; reach *= 2) {
    const Expr position = positions_along(x[0], axis);
    const Expr source = flattened(maximum(position - reach, 0));
    const Exprs next = combine(map(x, [&](const Expr& part) { return gathered(part, source, axis); }), x);
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = select(position >= reach, next[i], x[i]);
  }
  return x;
}

Importer running_extreme(const OpDef& is_better) {
  return [&is_better](Node& node) {
    const Expr x = node.self();
    const Expr position = x.rank() == 0 ? full_like(x, 0, Int64) : broadcast_with(positions_along(x, node.axis()), x);
    return running(node, {x, position}, [&](const Exprs& earlier, const Exprs& later) {
      const Expr is_later = is_better(later[0], earlier[0]) | is_nan(floating(later[0]));
      return Exprs{select(is_later, later[0], earlier[0]), select(is_later, later[1], earlier[1])};
    });
  };
}

Exprs log_cumulative_sum(Node& node) {
  return running(node, node.self(), [](const Exprs& earlier, const Exprs& later) {
    return reduced(reduce_log_sum_exp, stacked({earlier[0], later[0]}, 0), {0}, false);
  });
}

Expr differences(Node& node) {
  const int64_t axis = node.axis();
  Exprs parts = node.promoted({"prepend", "self", "append"});
  std::erase_if(parts, [](const Expr& part) { return !part; });
  Expr x = node.integer("n") == 0 ? node.self() : concatenated(parts, axis);
  node.heap().spend(node.integer("n"));
  for (int64_t i = 0; i < node.integer("n"); ++i, node.heap().spend(8))
    x = (x.dtype() == Bool ? logical_xor : sub)(sliced(x, axis, 1, to_the_end), sliced(x, axis, 0, -1));
  return x;
}

}  // namespace

Expr vector_norm(const Expr& x, double order, const Ints& axes, bool keep_dims) {
  if (axes.empty() && order != 0) return abs(x);
  if (order == 1 || order == 2) return reduced(order == 1 ? reduce_l1_norm : reduce_l2_norm, x, axes, keep_dims);
  if (std::isinf(order)) return reduced(order > 0 ? reduce_max : reduce_min, abs(x), axes, keep_dims);
  if (order == 0) return over(reduce_sum, cast_to(not_equal(x, 0), x.dtype()), axes, keep_dims);
  return pow(reduced(reduce_sum, pow(abs(x), order), axes, keep_dims), 1 / order);
}

void add_reduction_importers(AtenTable& table) {
  table.add("sum", [](Node& node) { return over_axes(node, reduce_sum, summand(node)); });
  table.add("nansum", [](Node& node) { return over_axes(node, reduce_sum, without_nan(summand(node))); });
  table.add("prod", [](Node& node) { return over_axes(node, reduce_prod, summand(node)); });
  table.add("mean", [](Node& node) { return over_axes(node, reduce_mean, real_operand(node)); });
  table.add("nanmean", [](Node& node) {
    const Expr x = real_operand(node);
    return over_axes(node, reduce_sum, without_nan(x)) / over_axes(node, reduce_sum, cast_to(~is_nan(x), x.dtype()));
  });
  table.add("logsumexp special_logsumexp",
            [](Node& node) { return over_axes(node, reduce_log_sum_exp, real_operand(node)); });
  table.add("count_nonzero",
            [](Node& node) { return over_axes(node, reduce_sum, cast_to(node.tensor("self", Bool), Int64)); });
  table.add("trace", [](Node& node) { return reduce_sum(diagonal_view(2, 0, 0, 1).take(summand(node))); });
  table.add("all", of_truth(reduce_min));
  table.add("any", of_truth(reduce_max));

  table.add("amax", [](Node& node) { return over_axes(node, reduce_max, node.self()); });
  table.add("amin", [](Node& node) { return over_axes(node, reduce_min, node.self()); });
  table.add("aminmax", [](Node& node) {
    return Exprs{over_axes(node, reduce_min, node.self()), over_axes(node, reduce_max, node.self())};
  });
  table.add("argmax", [](Node& node) { return position_of(node, reduce_argmax); });
  table.add("argmin", [](Node& node) { return position_of(node, reduce_argmin); });
  table.add("max", extreme(maximum, logical_or, reduce_max, reduce_argmax));
  table.add("min", extreme(minimum, logical_and, reduce_min, reduce_argmin));

  table.add("var std", [](Node& node) { return moments(node)[0]; });
  table.add("var_mean std_mean", moments);
  table.add("norm frobenius_norm linalg_vector_norm", norm);
  table.add("nuclear_norm", [](Node& node) { return matrix_norm(node, std::string("nuc")); });
  table.add("linalg_matrix_norm", [](Node& node) { return matrix_norm(node, node["ord"]); });
  table.add("linalg_norm", [](Node& node) {
    return node.has("ord") && axes_of(node).size() == 2 ? matrix_norm(node, node["ord"]) : norm(node);
  });

  table.add("cumsum", cumulative(cumsum));
  table.add("cumprod", cumulative(cumprod));
  table.add("cummax", running_extreme(greater_equal));
  table.add("cummin", running_extreme(less_equal));
  table.add("logcumsumexp", log_cumulative_sum);
  table.add("diff", differences);
}

}  // namespace graphmill::from_pytorch
