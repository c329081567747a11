#include "frontends/onnx/node.h"

#include "formats/onnx/tensor_proto.h"
#include "formats/onnx/type.h"
#include "frontends/onnx/scope.h"
#include "support/text.h"

namespace graphmill::from_onnx {
namespace {

using Proto = onnx::AttributeProto;

double decimal(float value) { return Attribute(value).get<double>(); }

Attribute read_attribute(const Proto& proto, Weights& weights) {
  switch (proto.type()) {
    case Proto::FLOAT: return decimal(proto.f());
    case Proto::INT: return proto.i();
    case Proto::STRING: return proto.s();
    case Proto::FLOATS: return map(proto.floats(), decimal);
    case Proto::INTS: return Ints(proto.ints().begin(), proto.ints().end());
    case Proto::STRINGS: return Texts(proto.strings().begin(), proto.strings().end());
    case Proto::TENSOR: return weights.read(proto.t()).load();
    default: fail("its kind, {}, is not supported here", lower_case(Proto::AttributeType_Name(proto.type())));
  }
}

auto attribute_named(std::string_view name) {
  return [name] { return "the attribute " + printable(name); };
}

}  // namespace

Node::Node(Scope& scope, const onnx::NodeProto& proto, int64_t opset)
    : scope_(&scope),
      proto_(&proto),
      opset_(opset),
      inputs_(map(proto.input(), [&](const std::string& name) { return name.empty() ? Expr() : scope.value(name); })) {
  // Optional inputs at the end may as well be left off.
  while (!inputs_.empty() && !inputs_.back()) inputs_.pop_back();
}

Builder& Node::builder() const { return scope_->import().builder; }

const std::string& Node::type() const { return proto_->op_type(); }

Expr Node::input(std::size_t position) const {
  require(static_cast<bool>(optional_input(position)), "its input {} is missing", position);
  return inputs_[position];
}

Exprs Node::inputs_from(std::size_t first) const {
  return map(iota(static_cast<int64_t>(first), std::ssize(inputs_)), [&](int64_t i) { return input(i); });
}

Expr Node::input_or_attribute(std::size_t position, std::string_view name) const {
  const Proto* proto = find(name);
  if (!proto) return optional_input(position);
  switch (proto->type()) {
    case Proto::INT: return builder().constant(Tensor::scalar<int64_t>(proto->i()));
    case Proto::FLOAT: return builder().scalar(proto->f(), DType::Float32);
    case Proto::FLOATS: return builder().constant(Tensor::vector(reals(name)).cast(DType::Float32));
    default: return builder().ints(ints(name));
  }
}

std::size_t Node::output_count() const { return proto_->output_size(); }

bool Node::has_output(std::size_t position) const {
  return position < output_count() && !proto_->output(static_cast<int>(position)).empty();
}

const Proto* Node::find(std::string_view name) const {
  for (const Proto& attribute : proto_->attribute()) {
    if (attribute.name() != name) continue;
    return attribute.ref_attr_name().empty() ? &attribute : scope_->argument(attribute.ref_attr_name());
  }
  return nullptr;
}

const Proto& Node::get(std::string_view name) const {
  const Proto* proto = find(name);
  require(proto != nullptr, "the attribute {} is missing", name);
  return *proto;
}

Attribute Node::attribute(std::string_view name, const Attribute& fallback) const {
  const Proto* proto = find(name);
  if (!proto) return fallback;
  return at(attribute_named(name),
            [&] { return read_attribute(*proto, scope_->import().weights).as_kind_of(fallback); });
}

int64_t Node::integer(std::string_view name, std::optional<int64_t> fallback) const {
  if (!fallback) get(name);
  return attribute(name, fallback.value_or(0)).get<int64_t>();
}

double Node::real(std::string_view name, std::optional<double> fallback) const {
  if (!fallback) get(name);
  return attribute(name, fallback.value_or(0)).get<double>();
}

std::string Node::text(std::string_view name, std::optional<std::string> fallback) const {
  if (!fallback) get(name);
  return attribute(name, std::move(fallback).value_or("")).get<std::string>();
}

DType Node::dtype(std::string_view name, std::optional<DType> fallback) const {
  return fallback && !has(name) ? *fallback : dtype_from_onnx(integer(name));
}

Constant Node::tensor(std::string_view name) const {
  const Proto& proto = get(name);
  require(proto.has_t() || proto.has_sparse_tensor(), "the attribute {} must be a tensor", name);
  Weights& weights = scope_->import().weights;
  return proto.has_t() ? weights.read(proto.t()) : weights.read(proto.sparse_tensor());
}

Type Node::value_type(std::string_view name) const { return type_from_onnx(get(name).tp()); }

Attributes Node::attributes() const {
  Attributes all;
  for (const Proto& attribute : proto_->attribute()) {
    const Proto* proto = find(attribute.name());
    if (!proto) continue;
    all.push_back({attribute.name(), at(attribute_named(attribute.name()),
                                        [&] { return read_attribute(*proto, scope_->import().weights); })});
  }
  return all;
}

Exprs Node::subgraph(std::string_view name, const Exprs& inputs) const {
  require(get(name).has_g(), "the attribute {} must be a graph", name);
  return scope_->build_graph(get(name).g(), inputs);
}

Node::Signature Node::signature(std::string_view name) const {
  const auto hint = [](const onnx::ValueInfoProto& value) { return hint_from_onnx(value.type()); };
  return {map(get(name).g().input(), hint), map(get(name).g().output(), hint)};
}

std::optional<bool> Node::outcome(const Expr& condition) const { return scope_->outcome(condition); }

void Node::note(std::string_view text) const { scope_->note(*proto_, text); }

Texts& Node::notes() const { return scope_->import().notes; }

onnx::NodeProto Node::resolved() const {
  onnx::NodeProto node = *proto_;
  node.clear_attribute();
  for (const Proto& attribute : proto_->attribute()) {
    if (const Proto* given = find(attribute.name())) (*node.add_attribute() = *given).set_name(attribute.name());
  }
  for (int i = 0; i < node.input_size(); ++i) {
    if (!optional_input(i)) node.set_input(i, "");
  }
  return node;
}

}  // namespace graphmill::from_onnx
