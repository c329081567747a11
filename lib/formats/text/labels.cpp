#include "formats/text/labels.h"

#include <map>
#include <set>

#include "formats/json/node.h"
#include "formats/text/python_literal.h"
#include "formats/text/text_file.h"
#include "support/lists.h"
#include "support/text.h"

namespace graphmill {
namespace {

using Labels = std::vector<std::string>;

/// Two cells of a row or of an entry, of which one may be the class's number.
struct Pair {
  std::string first;
  std::string second;
};
using Pairs = std::vector<Pair>;
using Cell = std::string Pair::*;

Labels column(const Pairs& pairs, Cell cell) { return map(pairs, std::mem_fn(cell)); }

bool are_numbers(const Pairs& pairs, Cell cell) {
  return !pairs.empty() &&
         std::ranges::all_of(pairs, [&](const Pair& pair) { return parse_integer(pair.*cell).has_value(); });
}

/// The labels in the order of their numbers, if those count from `start` with none left out.
std::optional<Labels> by_number(const Pairs& pairs, Cell number, Cell label, int64_t start) {
  std::map<int64_t, std::string> labels;
  for (const Pair& pair : pairs) labels.emplace(parse_integer(pair.*number).value_or(-1), pair.*label);
  const bool count_up = !labels.empty() && labels.size() == pairs.size() && labels.begin()->first == start &&
                        labels.rbegin()->first == start + std::ssize(pairs) - 1;
  return count_up ? std::optional(map(labels, [](const auto& entry) { return entry.second; })) : std::nullopt;
}

/// Nothing if neither cell is a number throughout. Numbers that do not count the classes are refused.
std::optional<Labels> numbered(const Pairs& pairs) {
  for (const int64_t start : {0, 1}) {
    if (auto labels = by_number(pairs, &Pair::first, &Pair::second, start)) return labels;
    if (auto labels = by_number(pairs, &Pair::second, &Pair::first, start)) return labels;
  }
  require(!are_numbers(pairs, &Pair::first) && !are_numbers(pairs, &Pair::second),
          "the classes are numbered, but not from 0 to {}; give each number once, or the labels alone",
          pairs.size() - 1);
  return std::nullopt;
}

/// A spreadsheet puts quotes around a cell that has a comma, and doubles those inside.
std::string unquoted(std::string_view cell) {
  cell = trim(cell);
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

/// Each line divided at its first or its last `separator`. None, if a line has no such thing.
Pairs divided(const Labels& lines, char separator, bool at_first) {
  Pairs pairs;
  for (const std::string& line : lines) {
    const std::size_t place = at_first ? line.find(separator) : line.rfind(separator);
    if (place == std::string::npos) return {};
    pairs.push_back({unquoted(line.substr(0, place)), unquoted(line.substr(place + 1))});
  }
  return pairs;
}

/// `0,zero` or `zero,0`, perhaps under a header.
std::optional<Labels> from_table(const Labels& lines) {
  for (const char separator : {'\t', ',', ';', ':'}) {
    for (const Cell number : {&Pair::first, &Pair::second}) {
      const Pairs rows = divided(lines, separator, number == &Pair::first);
      if (are_numbers(rows, number)) return numbered(rows);
      if (rows.size() > 2 && are_numbers(sublist(rows, 1), number)) return numbered(sublist(rows, 1));
    }
  }
  // A space is weaker evidence: "1 star" and "2 stars" are whole labels.
  std::optional<Labels> labels = by_number(divided(lines, ' ', true), &Pair::first, &Pair::second, 0);
  return labels && std::set(labels->begin(), labels->end()).size() == lines.size() ? labels : std::nullopt;
}

Labels from_lines(std::string_view text) {
  Labels lines;
  for (const std::string_view line : split_text(text, '\n')) {
    if (!trim(line).empty()) lines.emplace_back(trim(line));
  }
  return from_table(lines).value_or(map(lines, unquoted));
}

/// ImageNet's usual index has an identifier and then the name.
std::string label_in(const JsonNode& entry) {
  const std::vector<JsonNode> parts = entry.one_or_more();
  if (parts.empty()) entry.fail("expected a label");
  return parts.back().text();
}

Labels from_json(const JsonNode& document) {
  if (document.is_array()) {
    const Pairs pairs = map(document.items(), [](const JsonNode& item) {
      return Pair{item.one_or_more().size() > 1 ? item.items()[0].text() : "", label_in(item)};
    });
    const bool are_pairs = !contains(column(pairs, &Pair::first), "");
    return (are_pairs ? numbered(pairs) : std::nullopt).value_or(column(pairs, &Pair::second));
  }
  const JsonNode table = document.find("id2label").value_or(document.find("label2id").value_or(document));
  const Pairs pairs = map(table.members(), [](const JsonNode& entry) { return Pair{entry.key(), label_in(entry)}; });
  const std::optional<Labels> labels = table.blame([&] { return numbered(pairs); });
  if (!labels) table.fail("the keys or the values must be the numbers of the classes");
  return *labels;
}

/// A plain label may start with a bracket too: [PAD].
bool is_literal(std::string_view text) {
  const std::string_view rest = trim(text.substr(std::min<std::size_t>(1, text.size())));
  return text.starts_with('{') ||
         (text.starts_with('[') && text.ends_with(']') && rest.find_first_of("\"'[(0123456789") == 0);
}

}  // namespace

Labels read_labels(const Path& path) {
  try {
    const std::string text = read_text_file(path);
    const bool is_json = lower_case(path.extension().string()) == ".json" || is_literal(trim(text));
    Labels labels = is_json
                        ? from_json(JsonNode::parse(python_literal_as_json(text), path.string(), ExitStatus::BadUsage))
                        : at(printable(path.string()), [&] { return from_lines(text); });
    require(!labels.empty(), "{} has no labels", printable(path.string()));
    return labels;
  } catch (const Error& error) {
    fail_usage("--labels: {}", error.what());
  }
}

}  // namespace graphmill
