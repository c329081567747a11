#include "frontends/keras/argument.h"

#include "import/promotion.h"
#include "ops/algebra.h"
#include "support/text.h"

namespace graphmill::from_keras {
namespace {

using Kind = Argument::Kind;
using Dialect = Argument::Dialect;

Argument reference(const std::vector<JsonNode>& history, Type type = {}) {
  require(history.size() >= 3, "a tensor must be named by its layer and two numbers");
  Argument tensor;
  tensor.kind = Kind::Tensor;
  tensor.source = {history[0].string(), history[1].integer(), history[2].integer(), std::move(type)};
  return tensor;
}

bool names_tensor(const std::vector<JsonNode>& items) {
  return (items.size() == 3 || items.size() == 4) && items[0].is_string() && items[1].kind() == JsonNode::Kind::Number;
}

/// What JSON has no form for is an object with a `class_name`.
std::optional<Argument> parse_tagged(const JsonNode& json, const std::string& tag, Dialect dialect) {
  if (tag == "__keras_tensor__" && dialect == Dialect::Keras3Call) {
    const JsonNode config = json["config"];
    const std::optional<DType> dtype = find_dtype(config["dtype"].text());
    return reference(config["keras_history"].items(),
                     dtype ? Type(*dtype, Argument::parse(config["shape"]).shape()) : Type());
  }
  if (tag == "__tuple__" || tag == "TensorShape") {
    const JsonNode content = json.find("items") ? json["items"] : json["config"];
    return Argument::parse(content.is_object() ? content["value"] : content, dialect);
  }
  if (tag == "__numpy__" || tag == "__tensor__") {
    Argument array = Argument::parse(json["config"]["value"]);
    array.dtype = dtype_named(json["config"]["dtype"].text());
    return array;
  }
  if (tag == "__slice__") return Argument::parse(json["config"], dialect);
  if (tag != "__ellipsis__") return std::nullopt;
  Argument ellipsis;
  ellipsis.kind = Kind::Ellipsis;
  return ellipsis;
}

void add_leaves(const Argument& argument, std::vector<const Argument*>& leaves) {
  if (argument.kind == Kind::Tensor || argument.kind == Kind::Scalar) leaves.push_back(&argument);
  for (const Argument& item : argument.items) add_leaves(item, leaves);
}

std::vector<const Argument*> leaves_of(const Argument& argument) {
  std::vector<const Argument*> leaves;
  add_leaves(argument, leaves);
  return leaves;
}

Tensor array_of(const Argument& numbers) {
  Ints shape;
  for (const Argument* row = &numbers; row && row->kind == Kind::List;
       row = row->items.empty() ? nullptr : &row->items[0])
    shape.push_back(std::ssize(row->items));
  const std::vector<const Argument*> leaves = leaves_of(numbers);
  require(element_count(shape) == std::ssize(leaves), "expected a number or an array of numbers");
  const auto all = [&](const auto& test) { return std::ranges::all_of(leaves, test); };
  if (!leaves.empty() && all([](const Argument* leaf) { return leaf->json->kind() == JsonNode::Kind::Bool; }))
    return Tensor::of(shape, map(leaves, [](const Argument* leaf) -> int { return leaf->flag(); })).cast(DType::Bool);
  if (!all([](const Argument* leaf) { return parse_integer(leaf->text()).has_value(); })) {
    const Reals reals = map(leaves, [](const Argument* leaf) { return leaf->real(); });
    return Tensor::of(shape, reals).cast(numbers.dtype.value_or(DType::Float32));
  }
  const Ints integers = numbers.ints();
  const bool are_short = std::ranges::all_of(integers, [](int64_t i) { return std::in_range<std::int32_t>(i); });
  return Tensor::of(shape, integers).cast(numbers.dtype.value_or(are_short ? DType::Int32 : DType::Int64));
}

}  // namespace

DType dtype_named(const std::string& name) {
  const std::optional<DType> dtype = find_dtype(name);
  require(dtype.has_value(),
          "tensors of the type {} are not supported; save the part of the model that works on numbers", quote(name));
  return *dtype;
}

Argument::Argument(const Expr& tensor, const Expr& tensor_mask)
    : kind(Kind::Tensor), value(tensor), shared_mask(std::make_shared<Expr>(tensor_mask)) {}

Argument Argument::list(std::vector<Argument> items) {
  Argument list;
  list.kind = Kind::List;
  list.items = std::move(items);
  return list;
}

Argument Argument::parse(const JsonNode& json, Dialect dialect) {
  Argument argument;
  if (json.is_array()) {
    const std::vector<JsonNode> items = json.items();
    if (dialect != Dialect::Keras2Call || !names_tensor(items))
      return list(map(items, [&](const JsonNode& item) { return parse(item, dialect); }));
    return items[0].string() == "_CONSTANT_VALUE" ? parse(items[2]) : reference(items);
  }
  if (json.is_object()) {
    const auto tag = json.find("class_name");
    if (auto tagged = tag && tag->is_string() ? parse_tagged(json, tag->string(), dialect) : std::nullopt)
      return std::move(*tagged);
    for (const JsonNode& member : json.members())
      argument.items.emplace_back(parse(member, dialect)).key = member.key();
    std::ranges::sort(argument.items, {}, &Argument::key);
  }
  argument.kind = json.is_null() ? Kind::None : json.is_object() ? Kind::Dictionary : Kind::Scalar;
  argument.json = json;
  return argument;
}

const Argument& Argument::operator[](std::string_view member) const {
  static const Argument none;
  const auto found = kind == Kind::Dictionary ? std::ranges::find(items, member, &Argument::key) : items.end();
  return found == items.end() ? none : *found;
}

std::vector<Argument> Argument::one_or_more() const {
  return kind == Kind::List || kind == Kind::None ? items : std::vector{*this};
}

const Argument& Argument::first() const {
  require(kind == Kind::List ? !items.empty() : kind != Kind::None, "{} is missing",
          key.empty() ? "an argument" : quote(key));
  return kind == Kind::List ? items[0] : *this;
}

std::vector<const Argument*> Argument::tensors() const {
  std::vector<const Argument*> leaves = leaves_of(*this);
  std::erase_if(leaves, [](const Argument* leaf) { return leaf->kind != Kind::Tensor; });
  return leaves;
}

const JsonNode& Argument::scalar() const {
  if (kind == Kind::Tensor) throw NotKnown("needs a constant where the model has a tensor");
  require(json.has_value(), "{} must be a number or a string", key.empty() ? "an argument" : quote(key));
  return *json;
}

int64_t Argument::integer() const {
  if (!value) return scalar().integer();
  require(value->elements().size() == 1, "expected one integer, not {}", value.type());
  return value->elements()[0].value();
}

Ints Argument::ints() const {
  Ints all;
  for (const Argument* leaf : leaves_of(*this)) {
    for (const int64_t number : leaf->value ? fixed(leaf->value->elements()) : Ints{leaf->integer()})
      all.push_back(number);
  }
  return all;
}

Ints Argument::ints(int64_t count, int64_t fallback) const {
  const Ints all = *this ? ints() : Ints{fallback};
  require(all.size() == 1 || std::ssize(all) == count, "{} {} must have {} entries", printable(key), all, count);
  for (const int64_t size : all) require(size >= 0 && size <= largest_dim, "{} cannot be {}", printable(key), all);
  return all.size() == 1 ? Ints(count, all[0]) : all;
}

Shape Argument::shape() const {
  return map(items, [](const Argument& size) {
    require(size.integer(0) >= 0 && size.integer(0) <= largest_dim, "a size cannot be {}", size.integer(0));
    return size ? Dim(size.integer()) : Dim::unknown();
  });
}

Expr Argument::tensor(Builder& builder) const {
  if (value) return value;
  require(kind == Kind::List || kind == Kind::Scalar, "{} must be a tensor", key.empty() ? "an argument" : quote(key));
  if (tensors().empty()) return builder.constant(array_of(*this));
  return stacked(promoted(map(items, [&](const Argument& item) { return item.tensor(builder); })), 0);
}

}  // namespace graphmill::from_keras
