#pragma once

#include <string>
#include <vector>

#include "formats/json/node.h"

namespace graphmill::from_json {

/// The ops of a graph or a block in the file's order, except that an op comes after those whose results it reads.
struct Outline {
  struct Step {
    JsonNode node;
    std::vector<JsonNode> results;  // their names
    std::vector<Outline> blocks;
  };

  explicit Outline(const JsonNode& block);

  JsonNode node;
  std::vector<Step> steps;
  std::vector<JsonNode> inputs;  // their names
  std::vector<JsonNode> free;    // names that it reads and does not define
};

/// The items of a list that may be left out.
std::vector<JsonNode> items_of(const JsonNode& object, std::string_view key);

}  // namespace graphmill::from_json
