#include "frontends/pytorch/node.h"

#include "frontends/pytorch/values/aliasing.h"
#include "import/promotion.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

namespace graphmill::from_pytorch {
namespace {

/// They say where or how to compute, or concern gradients.
constexpr std::string_view idle_parameters[]{
    "allow_tf32",    "benchmark",          "cudnn_enable",  "cudnn_enabled", "deterministic", "device",
    "generator",     "implicit",           "memory_format", "momentum",      "non_blocking",  "pin_memory",
    "requires_grad", "scale_grad_by_freq", "sparse",        "sparse_grad",
};

bool are_equal(const IValue& a, const IValue& b) {
  if (a.is_sequence() && b.is_sequence()) return std::ranges::equal(a.items(), b.items(), are_equal);
  const auto is_constant = [](const IValue& value) { return value.number_type() && !value.get_if<Symbolic>(); };
  return is_constant(a) && is_constant(b) ? a.real() == b.real() : a == b;
}

int category(DType dtype) { return is_float(dtype) ? 2 : dtype == DType::Bool ? 0 : 1; }

bool is_global(const Shape& shape) { return std::ranges::all_of(shape, &Dim::is_global); }

}  // namespace

Node::Node(Import& import, const Schema& schema, const std::vector<const IValue*>& given)
    : import_(&import), schema_(&schema) {
  for (std::size_t i = 0; i < given.size(); ++i) {
    values_.push_back(given[i] ? *given[i] : schema.parameters[i].default_value(import.heap));
    is_unread_.push_back(given[i] != nullptr);
  }
}

const IValue& Node::operator[](Name name) {
  static const IValue none;
  const auto& parameters = schema_->parameters;
  const std::size_t position = name == "self" && !contains(map(parameters, std::mem_fn(&Parameter::name)), name)
                                   ? 0
                                   : std::ranges::find(parameters, name, &Parameter::name) - parameters.begin();
  if (position == parameters.size()) return none;
  is_unread_[position] = false;
  return values_[position];
}

Node::Name Node::either(Names names) const {
  const auto is_there = [&](Name name) { return std::ranges::count(schema_->parameters, name, &Parameter::name) > 0; };
  return *std::find_if(names.begin(), names.end() - 1, is_there);
}

void Node::ignore(Names names) {
  for (const Name name : names) (*this)[name];
}

void Node::check_all_read() const {
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const Parameter& parameter = schema_->parameters[i];
    if (!is_unread_[i] || values_[i].is_none() || contains(idle_parameters, parameter.name)) continue;
    const bool is_dense = parameter.name == "layout" && values_[i] == IValue(0);
    require(is_dense || (!parameter.fallback.empty() && are_equal(values_[i], parameter.default_value(heap()))),
            "is not supported with this value of the argument {}", parameter.name);
  }
}

Expr Node::expr(const IValue& value) const {
  if (value.is_none()) return {};
  if (!value.number_type()) return read(heap(), value.tensor());
  const Expr number = value.scalar(builder());
  const bool is_size = value.get_if<Symbolic>() && number.dtype() == DType::Int64;
  const Expr as_read = is_size ? import_->read_size(number->elements()[0]) : Expr();
  return as_read ? as_read : number;
}

Exprs Node::tensors(Name name) {
  return map((*this)[name].items(), [&](const IValue& item) { return expr(item); });
}

DType Node::common_type(Names names) {
  return result_type(map(names, [&](Name name) { return (*this)[name]; }));
}

Exprs Node::promoted(Names names) {
  return map(names, [&, dtype = common_type(names)](Name name) { return tensor(name, dtype); });
}

IValue Node::number(const IValue& value) const { return value.if_tensor() ? IValue::number(expr(value)) : value; }

IValues Node::list(Name name) {
  const IValue& value = (*this)[name];
  if (value.is_none()) return {};
  return map(value.is_sequence() ? value.items() : IValues{value}, [&](const IValue& item) { return number(item); });
}

Ints Node::ints(Name name) { return map(list(name), std::mem_fn(&IValue::integer)); }

Ints Node::ints(Name name, int64_t count) {
  const Ints given = ints(name);
  require(given.size() == 1 || std::ssize(given) == count, "{} {} must have {} entries", name, given, count);
  for (const int64_t entry : given) require(entry >= 0 && entry <= largest_dim, "{} {} is out of range", name, given);
  return given.size() == 1 ? Ints(count, given[0]) : given;
}

Reals Node::reals(Name name) { return map(list(name), std::mem_fn(&IValue::real)); }

int64_t Node::axis(Name name) {
  return normal_axis(integer(name), std::max<int64_t>((*this)["self"].tensor().type.rank(), 1));
}

Dim Node::size_of(const IValue& value) const {
  const IValue size = number(value);
  return size.get_if<Symbolic>() ? cast_to(expr(size), DType::Int64)->elements()[0] : size.integer();
}

Shape Node::shape(Name name) {
  return map(list(name), [&](const IValue& item) { return size_of(item); });
}

Expr Node::sizes(Name name) {
  if (const Shape known = shape(name); is_fixed(known)) return builder().ints(fixed(known));
  return stacked(map(list(name), [&](const IValue& item) { return cast_to(expr(item), DType::Int64); }), 0);
}

IValue Node::result(const Expr& value) const { return value ? new_tensor(heap(), value, std::nullopt) : IValue(); }

IValue Node::size_along(TensorImpl& tensor, int64_t axis) const {
  const Dim& size = tensor.type.dim(axis);
  if (size.is_constant()) return size.value();
  if (size.is_global() && size.symbol()) return IValue::number(size_value(builder(), size));
  return IValue::number(gathered(ops::shape(read(heap(), tensor)), normal_axis(axis, tensor.type.rank()), 0));
}

DType result_type(const IValues& operands) {
  // Tensors with axes, scalars and Python's numbers. A later tier counts only if it is of a higher category.
  std::array<std::optional<DType>, 3> tiers;
  for (const IValue& operand : operands) {
    if (operand.is_none()) continue;
    const TensorImpl* tensor = operand.number_type() ? nullptr : &operand.tensor();
    DType dtype = tensor ? tensor->type.dtype() : *operand.number_type();
    const int tier = !tensor || tensor->is_number ? 2 : tensor->type.has_rank() && tensor->type.rank() == 0 ? 1 : 0;
    if (tier == 2 && is_float(dtype)) dtype = DType::Float32;
    tiers[tier] = graphmill::common_type(tiers[tier].value_or(dtype), dtype);
  }
  std::optional<DType> result;
  for (const std::optional<DType> dtype : tiers) {
    if (dtype && (!result || category(*dtype) > category(*result))) result = dtype;
  }
  require(result.has_value(), "needs a tensor");
  return *result;
}

Expr floating(const Expr& x) { return is_float(x.dtype()) ? x : cast_to(x, DType::Float32); }

Expr broadcast_with(const Expr& x, const Expr& other) {
  return broadcast(x.shape(), other.shape()) == x.shape() ? x : ops::broadcast_to(x, ops::shape(other));
}

Exprs broadcast_together(Exprs operands) {
  for (const Expr& operand : sublist(operands, 1)) operands[0] = broadcast_with(operands[0], operand);
  return map(operands, [&](const Expr& operand) { return broadcast_with(operand, operands[0]); });
}

Expr full_like(const Expr& x, double value, DType dtype) {
  return ops::fill(ops::shape(x), Tensor::scalar(value, dtype));
}

Expr reshaped_to(const Expr& x, const Expr& sizes) {
  const Shape known = sizes->elements();
  const bool needs_one_size = std::ranges::count(known, false, &Dim::is_constant) == 1 && !contains(known, -1);
  // With -1 for its one flexible size, the shape is a constant.
  return known == x.shape() || (needs_one_size && !contains(known, 0)) ? reshaped(x, known) : ops::reshape(x, sizes);
}

Expr flattened(const Expr& x, int64_t first, int64_t last) {
  if (x.rank() == 0) return reshaped(x, {1});
  first = normal_axis(first, x.rank());
  last = normal_axis(last, x.rank());
  require(first <= last, "cannot flatten from axis {} to axis {}", first, last);
  if (first == last) return x;
  const Shape before = sublist(x.shape(), 0, first);
  const Shape after = sublist(x.shape(), last + 1);
  const Dim merged = product(sublist(x.shape(), first, last + 1));
  const Shape shape = joined(joined(before, {merged.is_global() ? merged : -1}), after);
  if (is_global(shape)) return reshaped(x, shape);
  const Expr sizes = ops::shape(x);
  const Expr count = reduced(ops::reduce_prod, sliced(sizes, 0, first, last + 1), {0});
  return ops::reshape(x, concatenated({sliced(sizes, 0, 0, first), count, sliced(sizes, 0, last + 1, x.rank())}, 0));
}

}  // namespace graphmill::from_pytorch
