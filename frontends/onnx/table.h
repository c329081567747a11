#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "frontends/onnx/node.h"

namespace graphmill::from_onnx {

/// Builds a node's outputs. Those that the node does not ask for may be empty or left off. One that returns none
/// declines, and ONNX's own function body for the op is used.
using Importer = std::function<Exprs(Node&)>;

/// Importers by op: "Relu" in ONNX's own domain, "com.microsoft.Gelu" in another.
class ImporterTable {
 public:
  void add(const std::string& name, Importer importer) { importers_[name] = std::move(importer); }
  /// For an op whose inputs are the operands of `def`. Each of `attributes` has the same name on both sides, and is
  /// given with ONNX's default.
  void direct(const std::string& name, const OpDef& def, const Attributes& attributes = {});

  const Importer* find(const std::string& name) const;
  /// Sorted.
  Texts names() const;

 private:
  std::unordered_map<std::string, Importer> importers_;
};

/// Every importer.
ImporterTable builtin_importers();

// One for each file in ops/.
void add_activation_importers(ImporterTable& table);
void add_attention_importers(ImporterTable& table);
void add_classical_importers(ImporterTable& table);
void add_control_importers(ImporterTable& table);
void add_elementwise_importers(ImporterTable& table);
void add_image_importers(ImporterTable& table);
void add_indexing_importers(ImporterTable& table);
void add_layout_importers(ImporterTable& table);
void add_linear_importers(ImporterTable& table);
void add_list_importers(ImporterTable& table);
void add_microsoft_attention_importers(ImporterTable& table);
void add_microsoft_fused_importers(ImporterTable& table);
void add_microsoft_plain_importers(ImporterTable& table);  // after the ops whose importers it shares
void add_microsoft_quantised_importers(ImporterTable& table);
void add_normalisation_importers(ImporterTable& table);
void add_patch_importers(ImporterTable& table);
void add_quantised_importers(ImporterTable& table);
void add_random_importers(ImporterTable& table);
void add_recurrent_importers(ImporterTable& table);
void add_reduction_importers(ImporterTable& table);
void add_selection_importers(ImporterTable& table);
void add_shaping_importers(ImporterTable& table);
void add_signal_importers(ImporterTable& table);
void add_window_importers(ImporterTable& table);
void add_withdrawn_importers(ImporterTable& table);

}  // namespace graphmill::from_onnx
