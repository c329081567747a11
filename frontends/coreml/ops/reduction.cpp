#include "ops/reduction.h"

#include "frontends/coreml/node.h"
#include "ops/algebra.h"

namespace graphmill::from_coreml {
namespace {

using namespace ops;

/// A `k` of -1 takes the whole axis.
Exprs sorted(const Node& node, Expr k) {
  const int64_t axis = node.integer("axis", -1);
  if (k->scalar() == -1) k = size_value(node.builder(), node["x"].dim(axis));
  return topk.all({node["x"], k}, {{"axis", axis}, {"ascending", node.flag("ascending")}});
}

}  // namespace

void add_reduction_importers(ImporterTable& table) {
  for (const OpDef* def : {&reduce_sum, &reduce_prod, &reduce_max, &reduce_min, &reduce_mean, &reduce_sum_square,
                           &reduce_l1_norm, &reduce_l2_norm, &reduce_log_sum, &reduce_log_sum_exp}) {
    table[def->name] = [def](const Node& node) {
      return (*def)({node["x"], node.optional("axes")}, {{"keep_dims", node.flag("keep_dims")}});
    };
  }
  for (const OpDef* def : {&reduce_argmax, &reduce_argmin}) {
    table[def->name] = [def](const Node& node) {
      return (*def)({node["x"]}, {{"axis", node.integer("axis", -1)}, {"keep_dims", node.flag("keep_dims")}});
    };
  }
  table["cumsum"] = [](const Node& node) {
    return cumsum({node["x"], node.integer("axis", 0)},
                  {{"exclusive", node.flag("exclusive")}, {"reverse", node.flag("reverse")}});
  };
  table["argsort"] = [](const Node& node) { return sorted(node, node.builder().scalar(-1, DType::Int64))[1]; };
  table["topk"] = [](const Node& node) {
    const Exprs both = sorted(node, node.has("k") ? node["k"] : node.builder().scalar(1, DType::Int64));
    return node.flag("return_indices", true) ? both : both[0];
  };
}

}  // namespace graphmill::from_coreml
