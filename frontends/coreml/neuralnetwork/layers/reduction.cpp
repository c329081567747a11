#include "ops/reduction.h"

#include "frontends/coreml/neuralnetwork/layer.h"
#include "ops/algebra.h"

namespace graphmill::from_coreml {
namespace {

using namespace ops;

Expr old_reduction(const Layer& layer) {
  const std::map<std::string_view, Ints> all_axes{
      {"CHW", {-3, -2, -1}}, {"HW", {-2, -1}}, {"C", {-3}}, {"H", {-2}}, {"W", {-1}}};
  const std::map<std::string_view, const OpDef*> reductions{
      {"SUM", &reduce_sum},    {"AVG", &reduce_mean},   {"PROD", &reduce_prod}, {"SUMSQUARE", &reduce_sum_square},
      {"L1", &reduce_l1_norm}, {"L2", &reduce_l2_norm}, {"MAX", &reduce_max},   {"MIN", &reduce_min}};
  const Ints& axes = all_axes.at(layer->word("axis"));
  const std::string_view mode = layer->word("mode");
  if (mode == "LOGSUM") return reduced(reduce_sum, ops::log(layer[0] + layer->real("epsilon", 1e-6)), axes);
  if (mode != "ARGMAX") return reduced(*reductions.at(mode), layer[0], axes);
  require(axes.size() == 1, "ARGMAX takes one axis");
  return reduce_argmax({layer[0]}, {{"axis", axes[0]}, {"keep_dims", true}});
}

}  // namespace

void add_reduction_layers(LayerTable& table) {
  for (const auto& [kind, def] : LayerOps{{"Sum", &reduce_sum},
                                          {"Mean", &reduce_mean},
                                          {"Prod", &reduce_prod},
                                          {"Max", &reduce_max},
                                          {"Min", &reduce_min},
                                          {"L1", &reduce_l1_norm},
                                          {"L2", &reduce_l2_norm},
                                          {"SumSquare", &reduce_sum_square},
                                          {"LogSum", &reduce_log_sum},
                                          {"LogSumExp", &reduce_log_sum_exp}}) {
    table[std::string("reduce") + kind] = [def](const Layer& layer) {
      require(layer->flag("reduceAll") || !layer->ints("axes").empty(), "needs axes or reduceAll");
      const Ints axes = layer->flag("reduceAll") ? iota(0, layer.input().rank()) : layer->ints("axes");
      return reduced(*def, def == &reduce_prod ? as_numbers(layer.input())[0] : layer[0], axes,
                     layer->flag("keepDims"));
    };
  }
  for (const auto& [kind, def] : LayerOps{{"argMax", &reduce_argmax}, {"argMin", &reduce_argmin}}) {
    table[kind] = [def](const Layer& layer) {
      return (*def)({layer[0]}, {{"axis", layer->integer("axis")}, {"keep_dims", !layer->flag("removeDim")}});
    };
  }
  table["reduce"] = old_reduction;
  table["argSort"] = [](const Layer& layer) {
    return layer.as_op("argsort",
                       {{"x", layer[0]}, {"axis", layer->integer("axis")}, {"ascending", !layer->flag("descending")}});
  };
  table["topK"] = [](const Layer& layer) {
    return topk.all({layer[0], layer.input_count() > 1 ? Operand(layer.number(1)) : layer->size("K")},
                    {{"axis", layer->integer("axis")}, {"ascending", layer->flag("useBottomK")}});
  };
  table["cumSum"] = [](const Layer& layer) {
    return cumsum({layer[0], layer.input_count() > 1 ? Operand(layer.number(1)) : layer->integer("axis")},
                  {{"exclusive", layer->flag("excludeFinalSum")}, {"reverse", layer->flag("reverse")}});
  };
}

}  // namespace graphmill::from_coreml
