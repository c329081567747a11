#include "ops/reduction.h"

#include "frontends/onnx/table.h"
#include "ops/algebra.h"

namespace graphmill::from_onnx {
namespace {

/// To ONNX, no axes and an empty list are the same: all of them, or with `noop_with_empty_axes` none.
Expr axes_of(const Node& node) {
  const Expr axes = node.input_or_attribute(1, "axes");
  const Dim count = axes ? product(axes.shape()) : 0;
  if (node.flag("noop_with_empty_axes")) return count == 0 ? node.builder().ints({}) : axes;
  if (count.value() == 0) return {};
  return axes.rank() == 1 ? axes : reshaped(axes, {count});
}

Importer reduction(const OpDef& def) {
  return [&def](Node& node) {
    const Expr x = node.input(0);
    const bool needs_floats = def.accepts == Accepts::Floats && x.type().is_tensor() && !is_float(x.dtype());
    const Expr result = def({needs_floats ? cast_to(x, DType::Float64) : x, axes_of(node)},
                            {{"keep_dims", node.flag("keepdims", true)}});
    return needs_floats ? cast_to(result, x.dtype()) : result;
  };
}

Importer position_of_extreme(const OpDef& def) {
  return [&def](Node& node) {
    return def({node.input(0)}, {{"axis", node.integer("axis", 0)},
                                 {"keep_dims", node.flag("keepdims", true)},
                                 {"select_last", node.flag("select_last_index")}});
  };
}

Exprs top_k(Node& node) {
  return node.build(ops::topk, {node.input(0), node.input_or_attribute(1, "k")},
                    {{"axis", node.integer("axis", -1)}, {"ascending", !node.flag("largest", true)}});
}

}  // namespace

void add_reduction_importers(ImporterTable& table) {
  table.add("ReduceSum", reduction(ops::reduce_sum));
  table.add("ReduceProd", reduction(ops::reduce_prod));
  table.add("ReduceMax", reduction(ops::reduce_max));
  table.add("ReduceMin", reduction(ops::reduce_min));
  table.add("ReduceMean", reduction(ops::reduce_mean));
  table.add("ReduceSumSquare", reduction(ops::reduce_sum_square));
  table.add("ReduceL1", reduction(ops::reduce_l1_norm));
  table.add("ReduceL2", reduction(ops::reduce_l2_norm));
  table.add("ReduceLogSum", reduction(ops::reduce_log_sum));
  table.add("ReduceLogSumExp", reduction(ops::reduce_log_sum_exp));
  table.add("ArgMax", position_of_extreme(ops::reduce_argmax));
  table.add("ArgMin", position_of_extreme(ops::reduce_argmin));
  table.direct("CumSum", ops::cumsum, {{"exclusive", false}, {"reverse", false}});
  table.direct("CumProd", ops::cumprod, {{"exclusive", false}, {"reverse", false}});
  table.add("TopK", top_k);
}

}  // namespace graphmill::from_onnx
