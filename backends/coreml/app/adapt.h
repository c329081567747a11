#pragma once

#include <vector>

#include "pipeline/pass.h"

// What app developers ask of a package: images in, a class out, names of their own, and who made it.
namespace graphmill::to_coreml {

std::vector<Setting> app_flags();

/// Changes the program as those flags ask, and notes images and classifiers in its metadata. Returns whether it did.
bool adapt_to_apps(Program& program, const Context& context);

/// Settles the size of a value along an axis, if that is a symbol of the inputs which allows it. Returns whether it is
/// now `wanted`.
bool settle_size(Program& program, const Value& value, int64_t axis, int64_t wanted);

// The parts, each in its own file.
bool take_images(Program& program, const Context& context);
bool classify_output(Program& program, const Context& context);

}  // namespace graphmill::to_coreml
