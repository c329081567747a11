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
  const Image* image = nullptr;          // of an input
  const Value* next = nullptr;           // of an input that is a state: what the function leaves in it
  std::optional<Classifier> classifier;  // of an output, with the names that the package has
};

/// States are among the inputs alone.
struct Interface {
  std::vector<Feature> inputs;
  std::vector<Feature> outputs;
};

/// Refuses inputs and outputs that no package can have.
void check_interface(const Program& program);

/// Makes states float16. One that Core ML cannot hold is refused if states `are_requested` by a flag, and otherwise
/// becomes a plain input and output, with a warning.
bool lower_states(Program& program, Target target, bool are_requested, const Log& log);

/// Claims a name for each feature, and reports what Core ML forces to change.
Interface interface_of(const Program& program, Target target, UniqueNames& names, const Log& log);

/// Claims the names of the best class and of the dictionary, which take the place of the scores.
void name_classifier(Interface& interface, UniqueNames& names);

/// `name` as Core ML allows it.
std::string legal_name(std::string_view name);

}  // namespace graphmill::to_coreml
