#pragma once

#include "formats/json/node.h"
#include "formats/json/writer.h"
#include "ir/op_def.h"

// How graphs and pipeline files spell attributes and options.
namespace graphmill {

/// As what it looks like: a bool, a number, a string, or a list of numbers or of strings.
Attribute read_attribute(const JsonNode& node);
/// An object of those.
Attributes read_attributes(const JsonNode& node);
Json to_json(const Attributes& attributes);

/// Each of the kind that `def` gives it, or else of the kind that it looks like.
Attributes read_attributes(const JsonNode& node, const OpDef& def);
/// Leaves out those that have their defaults.
Json attributes_json(const Attributes& attributes, const OpDef& def);

}  // namespace graphmill
