#pragma once

#include "backends/coreml/types.h"
#include "formats/coreml/package.h"
#include "ir/ports.h"

namespace google::protobuf {
class MessageLite;
}  // namespace google::protobuf

namespace graphmill::mil {
class Block;
class Operation;
class Value;
class ValueType;
}  // namespace graphmill::mil

// The messages of proto/ that stand for types and constants, and the op that classifies.
namespace graphmill::to_coreml {

mil::ValueType type_message(const Type& type);
mil::Value text_message(const std::string& text);
/// All but the smallest constants go to `weights`, where the target allows.
mil::Value constant_message(const Constant& constant, Target target, coreml::WeightFile& weights);

mil::Operation classify_message(const Classifier& classifier, const std::string& scores);

/// Refuses a message that is too large for a model file.
std::string serialised(const google::protobuf::MessageLite& message);
/// Keeps the op as its bytes, which take a tenth of the memory. The block's `operations()` do not show it.
void append(mil::Block& block, const mil::Operation& operation);

}  // namespace graphmill::to_coreml
