#pragma once

#include "formats/json.h"
#include "formats/json_writer.h"
#include "ir/attribute.h"

namespace graphmill {

/// A bool, a number, a string, or a list of numbers or of strings.
Attribute read_attribute(const JsonNode& node);
/// An object of those.
Attributes read_attributes(const JsonNode& node);

Json to_json(const Attributes& attributes);
Json to_json(const JsonNode& node);

}  // namespace graphmill
