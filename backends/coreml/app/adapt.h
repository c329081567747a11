#pragma once

#include <vector>

#include "pipeline/pass.h"

// What app developers ask of a package: images in, a class out, names of their own, and who made it.
namespace graphmill::to_coreml {

std::vector<Setting> app_flags();

std::vector<Setting> detector_flags();

/// A number, or a quotient such as 1/255.
double parse_fraction(std::string_view text);
/// RGB, BGR or grey.
std::string parse_colours(const std::string& word);
/// The parts of NAME or NAME=VALUE, where the name may itself hold a `=`.
std::pair<std::string, std::string> port_and_value(const std::string& word, const Context& context);

/// Whether a name that this function lacks is that of an input or an output of another.
inline bool is_elsewhere(const std::string& name, const Texts& here, const Context& context) {
  return !contains(here, name) && contains(context.model_ports, name);
}

// Each changes the program as its flags ask, and returns whether it did.
bool take_images(Program& program, const Context& context);
bool classify_output(Program& program, const Context& context);
bool describe_ports(Program& program, const Context& context);
bool narrow_ports(Program& program, const Context& context);
bool rename_ports(Program& program, const Context& context);
bool set_metadata(Program& program, const Context& context);
// These change the results, and so are a backend's edits.
bool soften_scores(Program& program, const Context& context);
bool give_images(Program& program, const Context& context);
bool make_detector(Program& program, const Context& context);

}  // namespace graphmill::to_coreml
