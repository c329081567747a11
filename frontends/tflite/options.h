#pragma once

#include "frontends/tflite/model_file.h"
#include "ir/attribute.h"

namespace graphmill::from_tflite {

/// "CONV_2D", or the name of a custom op. That of a TensorFlow op that TFLite wraps starts with "Flex".
std::string name_of(const tflite::OperatorCode& code);

/// Every option of a built-in op, by its name in our schema. For a custom op, those that it has.
Attributes options_of(const ModelFile& file, const tflite::Operator& op, const std::string& name);

}  // namespace graphmill::from_tflite
