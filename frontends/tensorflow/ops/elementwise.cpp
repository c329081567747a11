#include <numbers>

#include "frontends/tensorflow/table.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/random.h"

namespace graphmill::from_tensorflow {
namespace {

using X = const Expr&;

void unary(ImporterTable& table, std::string_view names, Expr (*formula)(X)) {
  table.add(names, [formula](const Node& node) { return formula(node.input(0)); });
}

void binary(ImporterTable& table, std::string_view names, Expr (*formula)(X, X)) {
  table.add(names, [formula](const Node& node) { return formula(node.input(0), node.input(1)); });
}

Expr zero_where_zero(X test, X otherwise) { return ops::select(ops::equal(test, 0), 0, otherwise); }

Expr atan2(X y, X x) {
  constexpr double pi = std::numbers::pi;
  const Expr angle = zero_where_zero(y, ops::atan(y / ops::abs(x)));
  return ops::select(x < 0, ops::select(y < 0, -pi - angle, pi - angle), angle);
}

Expr shift_count(X count) { return ops::clip(count, 0, bit_width(count.dtype()) - 1); }

Expr clip(const Node& node) {
  const Exprs x = {node.input(0), node.input(1), node.input(2)};
  return x[1].rank() == 0 && x[2].rank() == 0 ? ops::clip(x[0], x[1], x[2])
                                              : ops::maximum(ops::minimum(x[0], x[2]), x[1]);
}

/// A vector picks whole rows.
Expr select_rows(const Node& node) {
  const Expr condition = node.input(0);
  return ops::select(condition.rank() == 1 ? along(condition, 0, node.input(1).rank()) : condition, node.input(1),
                     node.input(2));
}

Expr sum_of_all(const Node& node) {
  const Exprs terms = node.inputs();
  return std::accumulate(terms.begin() + 1, terms.end(), terms[0]);
}

Importer noise(const OpDef& distribution) {
  return [&](const Node& node) {
    return distribution({node.index_vector(0)}, {{"dtype", node.dtype("dtype", DType::Float32)}});
  };
}

void add_functions(ImporterTable& table) {
  for (const auto& [names, def] : std::initializer_list<std::pair<const char*, const OpDef&>>{
           // clang-format off
           {"Abs", ops::abs}, {"Neg", ops::neg}, {"Sign", ops::sign}, {"Square", ops::square}, {"Sqrt", ops::sqrt},
           {"Rsqrt", ops::rsqrt}, {"Reciprocal Inv", ops::inverse}, {"Exp", ops::exp}, {"Log", ops::log},
           {"Erf", ops::erf}, {"Floor", ops::floor}, {"Ceil", ops::ceil}, {"IsNan", ops::is_nan}, {"IsInf", ops::is_inf},
           {"Sin", ops::sin}, {"Cos", ops::cos}, {"Tan", ops::tan}, {"Asin", ops::asin}, {"Acos", ops::acos},
           {"Atan", ops::atan}, {"Sinh", ops::sinh}, {"Cosh", ops::cosh}, {"Tanh", ops::tanh}, {"Asinh", ops::asinh},
           {"Acosh", ops::acosh}, {"Atanh", ops::atanh}, {"LogicalNot", ops::logical_not}, {"Invert", ops::bitwise_not},
           {"Relu6", ops::relu6}, {"Elu", ops::elu}, {"Selu", ops::selu}, {"Sigmoid", ops::sigmoid},
           {"Softplus", ops::softplus}, {"Softsign", ops::softsign}, {"Softmax", ops::softmax},
           {"LogSoftmax", ops::log_softmax},
           // clang-format on
       }) {
    table.direct(names, def);
  }
  unary(table, "Relu", [](X x) { return is_float(x.dtype()) ? ops::relu(x) : ops::maximum(x, 0); });
  unary(table, "Round Rint", [](X x) { return is_float(x.dtype()) ? ops::round(x) : x; });
  unary(table, "Erfc", [](X x) { return 1 - ops::erf(x); });
  unary(table, "Expm1", [](X x) { return ops::tanh(x * 0.5) * (ops::exp(x) + 1); });  // exact near 0 too
  unary(table, "Log1p", [](X x) { return ops::log(x + 1); });
  unary(table, "IsFinite", [](X x) { return ~(ops::is_nan(x) | ops::is_inf(x)); });
  table.add("LeakyRelu",
            [](const Node& node) { return ops::leaky_relu({node.input(0)}, {{"alpha", node.real("alpha", 0.2)}}); });
}

void add_operators(ImporterTable& table) {
  for (const auto& [names, def] : std::initializer_list<std::pair<const char*, const OpDef&>>{
           // clang-format off
           {"Add AddV2", ops::add}, {"Sub", ops::sub}, {"Mul", ops::mul}, {"Pow", ops::pow}, {"Maximum", ops::maximum},
           {"Minimum", ops::minimum}, {"FloorDiv", ops::floor_div}, {"FloorMod", ops::mod},
           {"TruncateDiv", ops::trunc_div}, {"Mod TruncateMod", ops::trunc_mod}, {"Equal", ops::equal},
           {"NotEqual", ops::not_equal}, {"Less", ops::less}, {"LessEqual", ops::less_equal}, {"Greater", ops::greater},
           {"GreaterEqual", ops::greater_equal}, {"LogicalAnd", ops::logical_and}, {"LogicalOr", ops::logical_or},
           {"BitwiseAnd", ops::bitwise_and}, {"BitwiseOr", ops::bitwise_or}, {"BitwiseXor", ops::bitwise_xor},
           {"SelectV2", ops::select},
           // clang-format on
       }) {
    table.direct(names, def);
  }
  binary(table, "Div RealDiv", [](X x, X y) { return is_float(x.dtype()) ? x / y : ops::trunc_div(x, y); });
  binary(table, "SquaredDifference", [](X x, X y) { return ops::square(x - y); });
  binary(table, "DivNoNan", [](X x, X y) { return zero_where_zero(y, x / y); });
  binary(table, "MulNoNan", [](X x, X y) { return zero_where_zero(y, x * y); });
  binary(table, "Xdivy", [](X x, X y) { return zero_where_zero(x, x / y); });
  binary(table, "Xlogy", [](X x, X y) { return zero_where_zero(x, x * ops::log(y)); });
  binary(table, "Xlog1py", [](X x, X y) { return zero_where_zero(x, x * ops::log(y + 1)); });
  binary(table, "Atan2", atan2);
  binary(table, "LeftShift", [](X x, X y) { return ops::shift_left(x, shift_count(y)); });
  binary(table, "RightShift", [](X x, X y) { return ops::shift_right(x, shift_count(y)); });
  table.add("ApproximateEqual",
            [](const Node& node) { return ops::abs(node.input(0) - node.input(1)) < node.real("tolerance", 1e-5); });
}

}  // namespace

void add_elementwise_importers(ImporterTable& table) {
  add_functions(table);
  add_operators(table);
  table.add("AddN AccumulateNV2", sum_of_all);
  table.add("Bitcast", [](const Node& node) {
    return ops::bitcast({node.input(0)}, {{"dtype", node.dtype("type", DType::Float32)}});
  });
  table.add("ClipByValue", clip);
  table.add("Select", select_rows);
  table.add("RandomUniform", noise(ops::random_uniform));
  table.add("RandomStandardNormal", noise(ops::random_normal));
}

}  // namespace graphmill::from_tensorflow
