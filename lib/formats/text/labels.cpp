#include "formats/text/labels.h"

#include "formats/json/node.h"
#include "formats/text/text_file.h"
#include "support/lists.h"
#include "support/text.h"

namespace graphmill {
namespace {

using Labels = std::vector<std::string>;

/// A spreadsheet puts quotes around a cell that has a comma, and doubles those inside.
std::string unquoted(std::string_view cell) {
  if (cell.size() < 2 || !cell.starts_with('"') || !cell.ends_with('"')) return std::string(cell);
  std::string text;
  for (std::size_t i = 1; i + 1 < cell.size(); ++i) {
    if (cell[i] == '"') {
      ++i;
      if (i + 1 == cell.size() || cell[i] != '"') return std::string(cell);
    }
    text += cell[i];
  }
  return text;
}

Labels from_lines(std::string_view text) {
  Labels labels;
  for (const std::string_view line : split_text(text, '\n')) {
    if (!trim(line).empty()) labels.push_back(unquoted(trim(line)));
  }
  return labels;
}

/// ImageNet's usual index has an identifier and then the name.
std::string label_in(const JsonNode& entry) {
  const std::vector<JsonNode> parts = entry.one_or_more();
  if (parts.empty()) entry.fail("expected a label");
  return parts.back().text();
}

Labels from_json(const JsonNode& document) {
  if (document.is_array()) return map(document.items(), label_in);
  const std::vector<JsonNode> entries = document.find("id2label").value_or(document).members();
  Labels labels(entries.size());
  std::vector<bool> is_seen(entries.size());
  for (const JsonNode& entry : entries) {
    const int64_t number = parse_integer(entry.key()).value_or(-1);
    if (number < 0 || number >= std::ssize(labels) || is_seen[number])
      entry.fail("the keys must be the numbers from 0 to {}", labels.size() - 1);
    is_seen[number] = true;
    labels[number] = label_in(entry);
  }
  return labels;
}

}  // namespace

Labels read_labels(const Path& path) {
  try {
    const std::string text = read_text_file(path);
    const bool is_json = lower_case(path.extension().string()) == ".json" || trim(text).starts_with('{');
    Labels labels = is_json ? from_json(JsonNode::read(path, ExitStatus::BadUsage)) : from_lines(text);
    require(!labels.empty(), "{} has no labels", printable(path.string()));
    return labels;
  } catch (const Error& error) {
    fail_usage("--labels: {}", error.what());
  }
}

}  // namespace graphmill
