#pragma once

#include "formats/json/node.h"

namespace graphmill {

/// What JsonNode looks into: every value in the order of the text, the root first.
struct JsonNode::Document {
  struct Entry {
    Kind kind;
    std::size_t offset;  // in the text: of the key, where there is one
    std::size_t parent;
    std::string key;
    std::string text;
    std::vector<std::size_t> children;
  };

  Document(std::string_view bytes, std::string source, ExitStatus status);

  /// "graph.json:12:7"
  std::string position(std::size_t offset) const;

  std::string source;
  ExitStatus status;
  std::string text;
  std::vector<Entry> entries;
};

}  // namespace graphmill
