#pragma once

#include "backends/coreml/types.h"
#include "ir/program.h"
#include "support/log.h"
#include "support/unique_names.h"

namespace graphmill::to_coreml {

/// An input or an output as the package has it.
struct Feature {
  std::string name;
  Type type;
  const Value* value;
};

struct Interface {
  std::vector<Feature> inputs;
  std::vector<Feature> outputs;
};

/// Refuses inputs and outputs that no package can have.
void check_interface(const Program& program);

/// Claims a name for each feature, and reports what Core ML forces to change.
Interface interface_of(const Program& program, Target target, UniqueNames& names, const Log& log);

/// `name` as Core ML allows it.
std::string legal_name(std::string_view name);

}  // namespace graphmill::to_coreml
