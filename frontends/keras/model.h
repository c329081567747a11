#pragma once

#include "frontends/keras/call.h"

// Functional and Sequential models, the outermost one and those in it.
namespace graphmill::from_keras {

struct Input {
  std::string name;
  Type type;
};

/// In Keras's order, where a dictionary's go by their keys.
std::vector<Input> inputs_of(const Layer& model);

/// The results, in that order too. Those of a dictionary have their `key`.
std::vector<Argument> run_model(const Call& call);

}  // namespace graphmill::from_keras
