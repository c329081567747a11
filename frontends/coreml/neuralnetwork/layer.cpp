#include "frontends/coreml/neuralnetwork/layer.h"

#include "frontends/coreml/neuralnetwork/weights.h"
#include "ops/algebra.h"
#include "support/text.h"

namespace graphmill::from_coreml {
namespace {

bool is_whole(const Expr& x) {
  constexpr int64_t most_elements = 64;
  if (!is_float(x.dtype())) return true;
  if (!x->constant() || x->constant()->size() > most_elements) return false;
  return std::ranges::all_of(x->constant()->load().values<double>(),
                             [](double value) { return value == std::floor(value) && std::abs(value) < 0x1p62; });
}

/// The names that code packages know for the members of a module.
std::string_view member_name(std::string_view field) {
  if (field == "weights" || field == "gamma") return "weight";
  return field == "beta" ? "bias" : field == "mean" ? "running_mean" : field == "variance" ? "running_var" : field;
}

Binding binding_of(Builder& builder, const Attribute& value) {
  if (const auto* text = value.get_if<std::string>()) return Texts{*text};
  if (const auto* list = value.get_if<Ints>()) return builder.ints(*list).get();
  if (const auto* real = value.get_if<double>()) return builder.scalar(*real, DType::Float64).get();
  if (const auto* flag = value.get_if<bool>()) return builder.constant(Tensor::scalar(*flag)).get();
  return builder.constant(Tensor::scalar(value.get<int64_t>())).get();
}

}  // namespace

Expr Layer::input(int64_t position) const {
  require(position < input_count(), "has {}, which is too few", counted(input_count(), "input"));
  return builder_->use(inputs_[position].get());
}

Expr Layer::operator[](int64_t position) const { return cast_to(input(position), DType::Float32); }

Expr Layer::truth(int64_t position) const { return cast_to(input(position), DType::Bool); }

Expr Layer::indices(int64_t position) const {
  return is_integer(input(position).dtype()) ? input(position) : cast_to(input(position), DType::Int64);
}

Expr Layer::vector(int64_t position) const {
  const Expr entries = cast_to(input(position), DType::Int64);
  return entries.rank() == 1 ? entries : reshaped(entries, {-1});
}

Expr Layer::number(int64_t position) const { return reshaped(cast_to(input(position), DType::Int64), {}); }

Exprs Layer::inputs(int64_t least) const {
  return map(iota(0, std::max(input_count(), least)), [&](int64_t position) { return input(position); });
}

Exprs Layer::floats() const {
  return map(inputs(1), [](const Expr& x) { return cast_to(x, DType::Float32); });
}

Expr Layer::sequence(int64_t position) const {
  const Expr x = (*this)[position];
  require(x.rank() == 4 || x.rank() == 5, "takes [sequence, batch, C, H, W], not {}", x.type());
  return x.rank() == 4 ? unsqueezed(x, {0}) : x;
}

Expr Layer::weights(std::string_view field, const Ints& shape, int64_t channel_axis) const {
  return at(field, [&] {
    const Expr weight = stored_weights(*builder_, (*parameters_)[field], shape, channel_axis);
    (weight->constant() ? *weight : *weight->producer()->operand(0)).weight_name =
        fmt::format("{}.{}", *name_, member_name(field));
    return weight;
  });
}

Exprs Layer::as_op(const std::string& type, const Arguments& arguments) const {
  Node::Parameters parameters;
  for (const auto& [name, value] : arguments) {
    if (const auto* attribute = std::get_if<Attribute>(&value)) {
      parameters[name] = {binding_of(*builder_, *attribute)};
    } else if (const auto& values = std::get<Exprs>(value); !values.empty()) {
      parameters[name] = map(values, [](const Expr& each) { return Binding(each.get()); });
    }
  }
  const Types declared(std::max<int64_t>(output_count_, 1), Type::unranked(DType::Float32));
  return program_ops_->at(type)(Node(*builder_, coreml::Target::IOS15, parameters, declared, {}));
}

Exprs as_numbers(const Exprs& operands) {
  const bool are_sizes = std::ranges::all_of(operands, is_whole) &&
                         std::ranges::any_of(operands, [](const Expr& x) { return x->has_symbolic_elements(); });
  return map(operands, [&](const Expr& x) { return cast_to(x, are_sizes ? DType::Int64 : DType::Float32); });
}

Expr on_images(const Expr& x, const std::function<Expr(const Expr&)>& work) {
  require(x.rank() >= 3, "takes channels, a height and a width, not {}", x.type());
  if (x.rank() == 4) return work(x);
  if (x.rank() == 3) return squeezed(work(unsqueezed(x, {0})), {0});
  const Shape batch = sublist(x.shape(), 0, -3);
  const Expr y = work(reshaped(x, joined({product(batch)}, sublist(x.shape(), -3))));
  return reshaped(y, joined(batch, sublist(y.shape(), 1)));
}

Ints border_amounts(const Message& borders) {
  Ints amounts;
  for (const Message& edges : borders.all("borderAmounts"))
    amounts = joined(amounts, {edges.size("startEdgeSize"), edges.size("endEdgeSize")});
  require(amounts.empty() || amounts.size() == 4, "borderAmounts must have 2 entries, not {}", amounts.size() / 2);
  return amounts.empty() ? Ints(4, 0) : amounts;
}

}  // namespace graphmill::from_coreml
