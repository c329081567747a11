#pragma once

#include <unordered_map>

#include "frontends/tensorflow/node.h"

namespace graphmill::from_tensorflow {

/// Builds a node's results. The last ones may be left off, and then cannot be read.
using Importer = std::function<Items(const Node&)>;

/// Importers by op: "Conv2D" for TensorFlow, and "CONV_2D" for TFLite.
class ImporterTable {
 public:
  /// `names` are parted by spaces.
  void add(std::string_view names, const Importer& importer);
  /// For ops whose operands are those of `def`.
  void direct(std::string_view names, const OpDef& def);

  const Importer& get(const std::string& name) const { return importers_.at(name); }
  /// Sorted.
  Texts names() const;

  /// An op without an importer is opaque, with results of the `declared` types.
  Items build(const Node& node, const std::function<Types()>& declared) const;

 private:
  std::unordered_map<std::string, Importer> importers_;
};

/// TensorFlow's ops.
ImporterTable builtin_importers();

// One for each file in ops/.
void add_box_importers(ImporterTable& table);
void add_control_importers(ImporterTable& table);
void add_elementwise_importers(ImporterTable& table);
void add_image_importers(ImporterTable& table);
void add_indexing_importers(ImporterTable& table);
void add_layer_importers(ImporterTable& table);
void add_list_importers(ImporterTable& table);
void add_quantised_importers(ImporterTable& table);
void add_reduction_importers(ImporterTable& table);
void add_shaping_importers(ImporterTable& table);
void add_signal_importers(ImporterTable& table);  // last, since it extends the others to complex numbers

}  // namespace graphmill::from_tensorflow
