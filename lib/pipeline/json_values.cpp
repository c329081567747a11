#include "pipeline/json_values.h"

#include "support/text.h"

namespace graphmill {
namespace {

using Kind = JsonNode::Kind;

bool is_whole(const JsonNode& node) { return node.kind() == Kind::Number && parse_integer(node.text()); }

}  // namespace

Attribute read_attribute(const JsonNode& node) {
  if (node.kind() == Kind::Bool) return node.boolean();
  if (node.kind() == Kind::Number) return is_whole(node) ? Attribute(node.integer()) : Attribute(node.real());
  if (!node.is_array()) return node.string();
  const std::vector<JsonNode> items = node.items();
  if (std::ranges::all_of(items, is_whole)) return map(items, std::mem_fn(&JsonNode::integer));
  if (items[0].is_string()) return map(items, std::mem_fn(&JsonNode::string));
  return map(items, std::mem_fn(&JsonNode::real));
}

Attributes read_attributes(const JsonNode& node) {
  return map(node.members(),
             [](const JsonNode& member) { return NamedAttribute{member.key(), read_attribute(member)}; });
}

Json to_json(const Attributes& attributes) {
  Json object = Json::object();
  for (const auto& [name, attribute] : attributes) {
    const auto convert = []<class T>(const T& value) {
      if constexpr (std::is_same_v<T, Tensor>) {
        return Json(value.template values<double>());
      } else {
        return Json(value);
      }
    };
    object.set(name, std::visit(convert, attribute.variant()));
  }
  return object;
}

Json to_json(const JsonNode& node) {
  switch (node.kind()) {
    case Kind::Null: return {};
    case Kind::Bool: return node.boolean();
    case Kind::Number: return is_whole(node) ? Json(node.integer()) : Json(node.real());
    case Kind::String: return node.string();
    case Kind::Array: return map(node.items(), [](const JsonNode& item) { return to_json(item); });
    default: break;
  }
  Json object = Json::object();
  for (const JsonNode& member : node.members()) object.set(member.key(), to_json(member));
  return object;
}

}  // namespace graphmill
