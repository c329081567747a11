#include "formats/json/graph.h"

#include "support/text.h"

namespace graphmill {
namespace {

using Kind = JsonNode::Kind;
using Nodes = std::vector<JsonNode>;

Dim read_dim(const JsonNode& node, const std::function<Dim(const std::string&)>& named_dim) {
  if (node.is_null() || node.text() == "?") return Dim::unknown();
  if (node.is_string() && !parse_integer(trim(node.text()))) return named_dim(node.text());
  if (node.integer() < 0) node.fail("a size cannot be negative; give a name or null for one that varies");
  return node.integer();
}

Json dim_json(const Dim& dim) {
  if (dim.is_constant()) return dim.value();
  if (!dim.symbol() || dim.symbol()->is_local) return {};
  return dim_name(*dim.symbol());
}

bool looks_whole(const JsonNode& node) { return node.text().find_first_not_of("-0123456789 ") == std::string::npos; }

/// Level by level, down to what is not a list.
Nodes flatten(const JsonNode& node, Ints& shape) {
  Nodes level{node};
  while (!level.empty() && level[0].is_array()) {
    shape.push_back(std::ssize(level[0].items()));
    Nodes next;
    for (const JsonNode& list : level) {
      const Nodes items = list.items();
      if (std::ssize(items) != shape.back()) list.fail("has {}, unlike the first", counted(items.size(), "item"));
      next.insert(next.end(), items.begin(), items.end());
    }
    level = std::move(next);
  }
  return level;
}

template <class T>
T read_number(const JsonNode& node, DType dtype) {
  T number{};
  if constexpr (std::is_floating_point_v<T>) {
    number = node.real();
  } else if constexpr (std::is_signed_v<T>) {
    number = dtype == DType::Bool && !looks_whole(node) ? node.boolean() : node.integer();
  } else {
    number = node.unsigned_integer();
  }
  // The shortest decimal of a type's largest value may lie a little past it.
  const auto real = static_cast<double>(number);
  const double slack = is_float(dtype) ? 1 + 0x1p-25 : 1;
  if (std::isfinite(real) && (real > highest(dtype) * slack || real < std::min(lowest(dtype) * slack, 0.0))) {
    node.fail("{} does not fit {}", number, dtype);
  }
  return number;
}

/// The shortest decimal, except for the rare float to which that does not round by way of a double.
Json real_json(double number, DType dtype) {
  if (dtype == DType::Float64) return number;
  const double shortest = Attribute(static_cast<float>(number)).get<double>();
  return static_cast<float>(shortest) == number ? shortest : number;
}

}  // namespace

bool is_anonymous(std::string_view name) { return name.starts_with('%') && parse_integer(name.substr(1)); }

std::string dim_name(const Symbol& symbol) {
  return parse_integer(trim(symbol.name)) || symbol.name == "?" ? "dim_" + symbol.name : symbol.name;
}

Type read_type(const JsonNode& node, const std::function<Dim(const std::string&)>& named_dim) {
  const JsonNode name = node["dtype"];
  if (name.string() == "?") return {};
  const DType dtype = name.blame([&] { return parse_dtype(name.string()); });
  Type type = Type::unranked(dtype);
  if (const auto shape = node.find("shape")) {
    type = {dtype, map(shape->items(), [&](const JsonNode& size) { return read_dim(size, named_dim); })};
  }
  const auto length = node.find("list");
  return length ? Type::list(type, read_dim(*length, named_dim)) : type;
}

void add_type(Json& object, const Type& type) {
  object.set("dtype", type.is_unknown() ? "?" : name_of(type.dtype()));
  if (type.has_rank()) object.set("shape", map(type.shape(), dim_json));
  if (type.is_list()) object.set("list", type.length().is_constant() ? Json(type.length().value()) : "?");
}

Tensor read_elements(const JsonNode& node, std::optional<DType> dtype) {
  Ints shape;
  const Nodes leaves = flatten(node, shape);
  if (!dtype && !leaves.empty() && leaves[0].kind() == Kind::Bool) dtype = DType::Bool;
  if (!dtype) dtype = std::ranges::all_of(leaves, looks_whole) ? DType::Int64 : DType::Float32;
  const auto read = [&]<class T>(T) {
    return Tensor::of(shape, map(leaves, [&](const JsonNode& leaf) { return read_number<T>(leaf, *dtype); }));
  };
  return (is_float(*dtype) ? read(double{}) : with_integer_type(*dtype, read)).cast(*dtype);
}

Tensor read_tensor(const JsonNode& node) {
  node.check_keys({"dtype", "shape", "values", "weight_name"});
  const Type type = read_type(
      node, [&](const std::string& name) -> Dim { node.fail("a constant's sizes are numbers, not {}", quote(name)); });
  Tensor elements = read_elements(node["values"], node.blame([&] { return type.dtype(); }));
  if (!type.has_rank()) return elements;
  return node.blame([&] {
    const Ints shape = fixed(type.shape());
    const bool fits = elements.rank() > 1 ? elements.shape() == shape : elements.size() == element_count(shape);
    require(fits, "the shape is {}, but that of the values is {}", shape, elements.shape());
    return elements.reshaped(shape);
  });
}

Json elements_json(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  const auto spell = [&]<class T>(T) {
    return map(tensor.values<T>(), [&](T value) {
      if (dtype == DType::Bool) return Json(value != 0);
      return is_float(dtype) ? real_json(static_cast<double>(value), dtype) : Json(value);
    });
  };
  const std::vector<Json> elements = with_compute_type(dtype, spell);
  return tensor.rank() == 0 ? elements[0] : Json(elements);
}

Json tensor_json(const Tensor& tensor) {
  Json object = Json::object();
  add_type(object, {tensor.dtype(), to_shape(tensor.shape())});
  return object.set("values", elements_json(tensor));
}

}  // namespace graphmill
