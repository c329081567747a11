#pragma once

#include "frontends/tensorflow/table.h"

// TFLite's ops are imported as TensorFlow's are, and most are TensorFlow's under another name. An importer sees real
// numbers, and need not mind the element types of its results: see subgraph.h.
namespace graphmill::from_tflite {

using from_tensorflow::Importer;
using from_tensorflow::ImporterTable;
using from_tensorflow::Item;
using from_tensorflow::Items;
using from_tensorflow::Node;

ImporterTable builtin_importers();

/// Applies the activation that an option names, if the node has that option.
Expr activated(const Expr& x, const Node& node, std::string_view option);

// One for each file in ops/.
void add_custom_importers(ImporterTable& table);
void add_builtin_layers(ImporterTable& table);
void add_mediapipe_importers(ImporterTable& table);
void add_tensorflow_importers(ImporterTable& table);

}  // namespace graphmill::from_tflite
