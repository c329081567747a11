#include "frontends/coreml/node.h"

#include "import/promotion.h"
#include "ops/algebra.h"
#include "support/text.h"

namespace graphmill::from_coreml {

const Type& Node::declared(std::size_t result) const {
  require(result < declared_.size(), "has too few outputs");
  return declared_[result];
}

const std::vector<Binding>& Node::bindings(std::string_view name) const {
  const auto found = parameters_.find(name);
  require(found != parameters_.end(), "the parameter {} is missing", name);
  return found->second;
}

Exprs Node::tuple(std::string_view name) const {
  return map(bindings(name), [&](const Binding& binding) {
    require(std::holds_alternative<Value*>(binding), "the parameter {} cannot be a string", name);
    return builder_->use(std::get<Value*>(binding));
  });
}

Expr Node::operator[](std::string_view name) const {
  const Exprs values = tuple(name);
  require(values.size() == 1, "the parameter {} takes one value, not {}", name, values.size());
  return values[0];
}

Expr Node::wide(std::string_view name) const {
  const Expr value = optional(name);
  return value && value.type().holds(DType::Float16) ? cast_to(value, DType::Float32) : (*this)[name];
}

Exprs Node::promoted(std::initializer_list<std::string_view> names) const {
  const Exprs values = map(names, [&](std::string_view name) { return optional(name); });
  // Integers with float16 stay as they are and are refused, since float16 would round them.
  return common_type(values) == DType::Float32 ? graphmill::promoted(values) : values;
}

Expr Node::positions(std::string_view name) const { return cast_to((*this)[name], DType::Int64); }

const Constant& Node::constant(std::string_view name) const {
  const Constant* constant = (*this)[name]->constant();
  require(constant != nullptr, "the parameter {} must be constant", name);
  return *constant;
}

int64_t Node::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : constant(name).load().item<int64_t>();
}

double Node::real(std::string_view name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : constant(name).load().item<double>();
}

Ints Node::ints(std::string_view name, std::optional<Ints> fallback) const {
  return fallback && !has(name) ? *std::move(fallback) : constant(name).load().values<int64_t>();
}

const std::string& Node::text(std::string_view name) const {
  const Texts* texts = bindings(name).size() == 1 ? std::get_if<Texts>(bindings(name).data()) : nullptr;
  require(texts && texts->size() == 1, "the parameter {} must be a string", name);
  return texts->front();
}

std::string Node::word(std::string_view name, std::optional<std::string> fallback) const {
  return fallback && !has(name) ? *std::move(fallback) : lower_case(text(name));
}

Exprs Node::opaque(const std::string& type) const {
  require(blocks_.empty(), "is an unknown op with blocks");
  Operands operands;
  Attributes attributes;
  for (const auto& [name, values] : parameters_) {
    for (const Binding& binding : values) {
      if (const auto* value = std::get_if<Value*>(&binding)) operands.emplace_back(*value);
      if (const auto* texts = std::get_if<Texts>(&binding))
        attributes = updated(attributes, {{name, texts->size() == 1 ? Attribute(texts->front()) : *texts}});
    }
  }
  return builder_->opaque("mil." + type, operands, attributes, declared_);
}

ImporterTable builtin_importers() {
  ImporterTable table;
  add_box_importers(table);
  add_compression_importers(table);
  add_control_importers(table);
  add_elementwise_importers(table);
  add_image_importers(table);
  add_indexing_importers(table);
  add_layer_importers(table);
  add_layout_importers(table);
  add_recurrent_importers(table);
  add_reduction_importers(table);
  return table;
}

}  // namespace graphmill::from_coreml
