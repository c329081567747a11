#pragma once

#include "backends/coreml/dimensions.h"
#include "backends/coreml/interface.h"
#include "convert/written.h"

namespace graphmill::spec {
class ModelDescription;
}  // namespace graphmill::spec

namespace graphmill::to_coreml {

/// What an app sees of one function.
struct Signature {
  std::string name;
  Interface interface;
  Flexibility flexibility;
};

/// The same for the report.
FunctionPorts ports_of(const Signature& signature, const Program& function);

/// The description of a model with these functions, the default one first.
spec::ModelDescription describe(const std::vector<Signature>& functions, const Metadata& metadata);

/// The bytes of that message, for one function.
std::string serialised_description(const Signature& function, const Metadata& metadata);

}  // namespace graphmill::to_coreml
