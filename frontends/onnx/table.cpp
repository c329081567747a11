#include "frontends/onnx/table.h"

namespace graphmill::from_onnx {

void ImporterTable::direct(const std::string& name, const OpDef& def, const Attributes& attributes) {
  add(name, [&def, attributes](Node& node) {
    return node.build(def, node.inputs(), map(attributes, [&](const NamedAttribute& fallback) {
                        return NamedAttribute{fallback.name, node.attribute(fallback.name, fallback.value)};
                      }));
  });
}

const Importer* ImporterTable::find(const std::string& name) const {
  const auto found = importers_.find(name);
  return found == importers_.end() ? nullptr : &found->second;
}

Texts ImporterTable::names() const {
  Texts names = map(importers_, [](const auto& entry) { return entry.first; });
  std::ranges::sort(names);
  return names;
}

ImporterTable builtin_importers() {
  ImporterTable table;
  add_activation_importers(table);
  add_attention_importers(table);
  add_classical_importers(table);
  add_control_importers(table);
  add_elementwise_importers(table);
  add_image_importers(table);
  add_indexing_importers(table);
  add_layout_importers(table);
  add_linear_importers(table);
  add_list_importers(table);
  add_microsoft_attention_importers(table);
  add_microsoft_fused_importers(table);
  add_microsoft_quantised_importers(table);
  add_normalisation_importers(table);
  add_patch_importers(table);
  add_quantised_importers(table);
  add_random_importers(table);
  add_recurrent_importers(table);
  add_reduction_importers(table);
  add_selection_importers(table);
  add_shaping_importers(table);
  add_signal_importers(table);
  add_window_importers(table);
  add_withdrawn_importers(table);
  add_microsoft_plain_importers(table);
  return table;
}

}  // namespace graphmill::from_onnx
