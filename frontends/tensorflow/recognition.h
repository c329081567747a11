#pragma once

#include <optional>
#include <string_view>

#include "support/file.h"

// TensorFlow's files have no magic number, so they are told by how they start.
namespace graphmill::from_tensorflow {

/// Whether it is a GraphDef or a SavedModel in protobuf's text form.
bool is_text_form(std::string_view head);
bool is_graph_def(std::string_view head);

/// The `saved_model.pb` or `saved_model.pbtxt` that `model` is, or that it has as a folder.
std::optional<Path> saved_model_file(const Path& model);
/// Whether TensorFlow 2 wrote such a file.
bool has_function_calls(const Path& saved_model);

}  // namespace graphmill::from_tensorflow
