#pragma once

#include <vector>

#include "pipeline/pass.h"

// What app developers ask of a package: images in, a class out, names of their own, and who made it.
namespace graphmill::to_coreml {

std::vector<Setting> app_flags();

/// Settles the size of a value along an axis, if that is a symbol of the inputs which allows it. Returns whether it is
/// now `wanted`.
bool settle_size(Program& program, const Value& value, int64_t axis, int64_t wanted);

/// Whether a name that this function lacks is that of an input or an output of another.
inline bool is_elsewhere(const std::string& name, const Texts& here, const Context& context) {
  return !contains(here, name) && contains(context.model_ports, name);
}

// Each changes the program as its flags ask, and returns whether it did.
bool take_images(Program& program, const Context& context);
bool classify_output(Program& program, const Context& context);
bool rename_ports(Program& program, const Context& context);
bool set_metadata(Program& program, const Context& context);

}  // namespace graphmill::to_coreml
