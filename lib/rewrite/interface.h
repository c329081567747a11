#pragma once

#include "ir/model.h"

// Changes to a program's inputs and outputs.
namespace graphmill {

Texts input_names(const Program& program);
Texts output_names(const Program& program);
/// Those of all functions, with the two that apps see of a classifier.
Texts port_names(ModelView model);
/// Null if there is none of that name.
Value* find_input(const Program& program, std::string_view name);
Value* find_output(const Program& program, std::string_view name);

/// Settles the size of a value along an axis, if that is a symbol of the inputs which allows it. Returns whether it is
/// now `wanted`.
bool settle_size(Program& program, const Value& value, int64_t axis, int64_t wanted);

/// Gives a port another element type, and casts between that and the old one.
void retype_input(Program& program, Value& input, DType dtype);
void retype_output(Program& program, std::string_view name, DType dtype);

void remove_outputs(Program& program, const Texts& names);
/// Forgets the types of the ports that a program no longer has.
void prune_ports(Program& program);

}  // namespace graphmill
