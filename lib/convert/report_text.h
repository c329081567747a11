#pragma once

#include <string>
#include <vector>

#include "convert/report.h"
#include "formats/json/writer.h"

// A report for people, and for programs.
namespace graphmill {

/// A list of inputs, outputs or dimensions that is longer than `most_listed` is cut short.
std::string ports_text(const std::vector<FunctionPorts>& functions, std::size_t most_listed = SIZE_MAX);
std::string summary_text(const Report& report);
std::string profile_text(const Report& report);

Json to_json(const std::vector<Port>& ports);
Json to_json(const std::vector<FunctionPorts>& functions);
Json to_json(const Report& report);

}  // namespace graphmill
