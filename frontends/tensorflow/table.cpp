#include "frontends/tensorflow/table.h"

#include "support/text.h"

namespace graphmill::from_tensorflow {
namespace {

bool reads_opaque_value(const Node& node) {
  return std::ranges::any_of(node.operands, [](const Item& item) {
    const Expr* tensor = item.get_if<Expr>();
    return tensor && *tensor && tensor->type().is_unknown();
  });
}

}  // namespace

void ImporterTable::add(std::string_view names, const Importer& importer) {
  for (const std::string_view name : split_text(names, ' ')) importers_[std::string(name)] = importer;
}

void ImporterTable::direct(std::string_view names, const OpDef& def) {
  add(names, [&def](const Node& node) { return def(Operands(node.inputs())); });
}

Texts ImporterTable::names() const {
  Texts names = map(importers_, [](const auto& entry) { return entry.first; });
  std::ranges::sort(names);
  return names;
}

Items ImporterTable::build(const Node& node, const std::function<Types()>& declared) const {
  try {
    if (const auto found = importers_.find(node.type); found != importers_.end()) return found->second(node);
  } catch (const NotKnown&) {
    // What an unknown op leaves unsaid must not keep the other unknown ops from being found.
    if (!reads_opaque_value(node)) throw;
  }
  const Exprs operands = map(iota(0, std::ssize(node.operands)), [&](int64_t i) { return node.optional_input(i); });
  return node.builder->opaque(node.type, operands, node.attributes, declared());
}

ImporterTable builtin_importers() {
  ImporterTable table;
  add_box_importers(table);
  add_control_importers(table);
  add_elementwise_importers(table);
  add_image_importers(table);
  add_indexing_importers(table);
  add_layer_importers(table);
  add_list_importers(table);
  add_quantised_importers(table);
  add_reduction_importers(table);
  add_shaping_importers(table);
  add_signal_importers(table);
  return table;
}

}  // namespace graphmill::from_tensorflow
