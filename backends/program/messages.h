#pragma once

#include "backends/program/dimensions.h"
#include "backends/program/interface.h"
#include "formats/mlpackage.h"

namespace graphmill::mil {
class Value;
class ValueType;
}  // namespace graphmill::mil

namespace graphmill::spec {
class ModelDescription;
}  // namespace graphmill::spec

// The messages of proto/ that stand for types, constants and the interface.
namespace graphmill::to_coreml {

mil::ValueType type_message(const Type& type);
mil::Value text_message(const std::string& text);
/// All but the smallest constants go to `weights`, where the target allows.
mil::Value constant_message(const Constant& constant, Target target, coreml::WeightFile& weights);

spec::ModelDescription description_message(const Interface& interface, const Flexibility& flexibility);

}  // namespace graphmill::to_coreml
