#include "backends/python/legality.h"

#include "backends/python/statements.h"
#include "lower/empty_tensors.h"
#include "lower/indexing.h"
#include "lower/lowering_table.h"
#include "lower/widen.h"
#include "lower/window.h"
#include "ops/indexing.h"

namespace graphmill::python {
namespace {

using namespace lowering;

Objection objection(const Framework& framework, const Op& op) {
  const std::string_view title = framework.words.at("title");
  for (const Value* value : joined(op.operands(), op.results())) {
    if (value && !value->type().is_unknown() && !framework.dtypes.contains(value->dtype()))
      return fmt::format("{} has no {} tensors", title, value->dtype());
  }
  if (statement_rule(op)) return "";
  if (is_constant_by_emptiness(op) || is_extreme_of_empty(op))
    return fmt::format("{} may refuse an empty tensor", title);
  const auto rule = framework.rules.find(&op.def());
  if (rule == framework.rules.end()) return fmt::format("{} has no {}", title, op.name());
  if (const std::optional<DType> dtype = data_type(op); dtype && !framework.computes(op.def(), *dtype))
    return fmt::format("{} has no {} of {}", title, op.name(), *dtype);
  Emitter scratch(framework);
  RuleContext context(scratch, op);
  return rule->second.write(context).empty() ? fmt::format("{} has no such form of {}", title, op.name()) : "";
}

/// The type to compute in, where that of the data will not do. Formulas for half floats would round at each step.
std::optional<DType> wider_type(const Framework& framework, const Op& op, DType dtype) {
  const bool has_rule = framework.rules.contains(&op.def());
  if (find_attribute(op.attributes(), "dtype") || !framework.dtypes.contains(dtype)) return std::nullopt;
  if (is_float(dtype)) return bit_width(dtype) < 32 ? std::optional(DType::Float32) : std::nullopt;
  if (!has_rule || framework.computes(op.def(), dtype)) return std::nullopt;
  for (const DType wide : {DType::Int32, DType::Int64, DType::Float64}) {
    if ((dtype == DType::Bool || holds_all_of(wide, dtype)) && framework.computes(op.def(), wide)) return wide;
  }
  return std::nullopt;
}

Exprs in_wider_type(const Framework& framework, Rewriter& op) {
  const std::optional<DType> narrow = data_type(*op);
  const std::optional<DType> wide = narrow ? wider_type(framework, *op, *narrow) : std::nullopt;
  return wide ? widen(op, *wide, is_float(*narrow) ? Widen::AllOfDataType : Widen::Data) : Exprs();
}

/// They lead to ops that every framework has, where a decomposition would be longer or there is none.
LoweringTable shared_lowerings() {
  LoweringTable lowerings;
  lowerings.add({ops::scatter_nd}, scatter_nd_as_rows);
  lowerings.add({ops::conv, ops::max_pool}, separate_padding);
  lowerings.add({ops::avg_pool}, separate_average_padding);
  lowerings.add_if({ops::conv_transpose}, has_padding_attributes, separate_bias);
  lowerings.add({ops::conv_transpose}, separate_cropping);
  return lowerings;
}

}  // namespace

Legality legality_of(Framework framework) {
  const auto shared = std::make_shared<const Framework>(std::move(framework));
  const auto lower = [shared, lowerings = shared_lowerings()](Rewriter& op) -> Exprs {
    if (statement_rule(*op) || (op->result_count() > 0 && op->result().type().is_list())) return {};
    if (is_constant_by_emptiness(*op)) return empty_tensors_as_constants(op);
    if (is_extreme_of_empty(*op)) return broadcast_extreme_of_empty(op);
    const Exprs results = in_wider_type(*shared, op);
    return results.empty() ? lowerings.lower(op) : results;
  };
  return {.objection = [shared](const Op& op) { return objection(*shared, op); }, .lower = lower};
}

}  // namespace graphmill::python
