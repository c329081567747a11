#pragma once

#include <optional>

#include "pipeline/pass.h"

// Which weights the compression passes take.
namespace graphmill::compression {

/// A float constant that is read only as the weights of layers, or as a table of embeddings.
struct Weight {
  Value* value;
  Op* first_user;
  std::string name;  // no other weight of the program has it
  Constant values;
  int64_t output_axis;
  int64_t input_axis;
  std::optional<Constant> mask;  // of one that is pruned
};

/// The options that choose among them.
std::vector<Setting> weight_filters();

/// In order of first use. Warns of a filter that matches none.
std::vector<Weight> find_weights(const Program& program, const std::string& pass, const Settings& options,
                                 const Log& log, bool takes_pruned = false);

/// The op of the program's own block that holds this one, or is it.
Op& outermost(Op& op);

}  // namespace graphmill::compression
