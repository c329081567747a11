#pragma once

#include <string>
#include <vector>

#include "convert/report.h"
#include "formats/json/writer.h"

// A report for people, and for programs.
namespace graphmill {

std::string ports_text(const std::vector<Port>& inputs, const std::vector<Port>& outputs);
std::string summary_text(const Report& report);
std::string profile_text(const Report& report);

Json to_json(const std::vector<Port>& ports);
Json to_json(const Report& report);

}  // namespace graphmill
