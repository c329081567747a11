#include "formats/json/attributes.h"

#include "formats/json/graph.h"
#include "support/text.h"

namespace graphmill {
namespace {

bool is_whole(const JsonNode& node) { return node.kind() == JsonNode::Kind::Number && parse_integer(node.text()); }

/// 0 and 1 serve too.
bool read_flag(const JsonNode& node) {
  const std::optional<int64_t> number = parse_integer(trim(node.text()));
  return number == 0 || number == 1 ? number == 1 : node.boolean();
}

Attribute read_like(const JsonNode& node, const Attribute& example) {
  if (example.get_if<bool>()) return read_flag(node);
  if (example.get_if<int64_t>()) return node.integer();
  if (example.get_if<double>()) return node.real();
  if (example.get_if<std::string>()) return node.string();
  if (example.get_if<Ints>()) return map(node.one_or_more(), std::mem_fn(&JsonNode::integer));
  if (example.get_if<Reals>()) return map(node.one_or_more(), std::mem_fn(&JsonNode::real));
  if (example.get_if<Texts>()) return map(node.one_or_more(), std::mem_fn(&JsonNode::string));
  return node.is_object() ? read_tensor(node) : read_elements(node, std::nullopt);
}

/// Where the look of a value would mislead, it is wrapped: {"real": "NaN"}, {"strings": []}.
Attribute read_custom_attribute(const JsonNode& node) {
  if (const auto real = node.is_object() ? node.find("real") : std::nullopt) {
    return read_like(*real, real->is_array() ? Attribute(Reals()) : 0.0);
  }
  if (const auto strings = node.is_object() ? node.find("strings") : std::nullopt) {
    return read_like(*strings, Texts());
  }
  return node.is_object() ? read_tensor(node) : read_attribute(node);
}

Json attribute_json(const Attribute& attribute) {
  const auto spell = []<class T>(const T& value) -> Json {
    if constexpr (std::is_same_v<T, Tensor>) {
      return tensor_json(value);
    } else {
      return value;
    }
  };
  return std::visit(spell, attribute.variant());
}

Json custom_attribute_json(const Attribute& attribute) {
  const auto is_finite = [](double number) { return std::isfinite(number); };
  const auto* real = attribute.get_if<double>();
  const auto* reals = attribute.get_if<Reals>();
  if ((real && !is_finite(*real)) || (reals && (reals->empty() || !std::ranges::all_of(*reals, is_finite)))) {
    return Json::object().set("real", attribute_json(attribute));
  }
  return attribute == Texts() ? Json::object().set("strings", Json::array()) : attribute_json(attribute);
}

}  // namespace

Attribute read_attribute(const JsonNode& node) {
  if (node.kind() == JsonNode::Kind::Bool) return node.boolean();
  if (node.kind() == JsonNode::Kind::Number) return is_whole(node) ? Attribute(node.integer()) : Attribute(node.real());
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

Attributes read_attributes(const JsonNode& node, const OpDef& def) {
  if (def.is_opaque()) {
    return map(node.members(), [](const JsonNode& at) { return NamedAttribute{at.key(), read_custom_attribute(at)}; });
  }
  node.check_keys(map(def.attributes, [](const AttributeSpec& spec) { return std::string(spec.name); }));
  Attributes attributes;
  for (const AttributeSpec& spec : def.attributes) {
    const auto given = node.find(spec.name);
    if (given) attributes.push_back({std::string(spec.name), read_like(*given, spec.fallback)});
  }
  return attributes;
}

Json to_json(const Attributes& attributes) {
  Json object = Json::object();
  for (const auto& [name, value] : attributes) object.set(name, attribute_json(value));
  return object;
}

Json attributes_json(const Attributes& attributes, const OpDef& def) {
  Json object = Json::object();
  for (const auto& [name, value] : attributes) {
    const auto spec = std::ranges::find(def.attributes, name, &AttributeSpec::name);
    if (spec == def.attributes.end()) {
      object.set(name, custom_attribute_json(value));
    } else if (spec->is_required || format_as(value) != format_as(spec->fallback)) {  // == would take -0 for 0
      object.set(name, attribute_json(value));
    }
  }
  return object;
}

}  // namespace graphmill
