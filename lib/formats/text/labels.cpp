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
using Row = std::vector<std::string>;
using Rows = std::vector<Row>;

/// A spreadsheet may save 3 as 3.0.
std::optional<int64_t> number_in(std::string_view cell) {
  return parse_integer(cell.ends_with(".0") ? cell.substr(0, cell.size() - 2) : cell);
}

Labels column(const Rows& rows, std::size_t position) {
  return map(rows, [&](const Row& row) { return row.at(position); });
}

bool are_numbers(const Labels& cells) {
  return !cells.empty() &&
         std::ranges::all_of(cells, [](const std::string& cell) { return number_in(cell).has_value(); });
}

/// The labels in the order of their numbers, if those count from `start` with none left out.
std::optional<Labels> by_number(const Labels& numbers, const Labels& labels, int64_t start) {
  std::map<int64_t, std::string> sorted;
  for (std::size_t i = 0; i < labels.size(); ++i) sorted.emplace(number_in(numbers[i]).value_or(-1), labels[i]);
  const bool count_up = !sorted.empty() && sorted.size() == labels.size() && sorted.begin()->first == start &&
                        sorted.rbegin()->first == start + std::ssize(labels) - 1;
  return count_up ? std::optional(map(sorted, [](const auto& entry) { return entry.second; })) : std::nullopt;
}

/// From two columns. Nothing if neither has numbers throughout. Numbers that do not count the classes are refused.
std::optional<Labels> numbered(const Labels& first, const Labels& second) {
  for (const int64_t start : {0, 1}) {
    if (auto labels = by_number(first, second, start)) return labels;
    if (auto labels = by_number(second, first, start)) return labels;
  }
  require(!are_numbers(first) && !are_numbers(second),
          "the classes are numbered, but not from 0 to {}; give each number once, or put whole labels in quotes",
          first.size() - 1);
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

/// Without the empty cells at its end. As in prose, a comma before a space divides nothing but a number from the rest.
Row cells_of(std::string_view line, char separator) {
  Row cells;
  bool is_quoted = false;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= line.size(); ++i) {
    is_quoted ^= line.substr(i).starts_with('"');
    const bool is_prose = line.substr(i).starts_with(", ") && !number_in(trim(line.substr(start, i - start))) &&
                          !number_in(trim(line.substr(i + 1)));
    if (i < line.size() && (line[i] != separator || is_quoted || is_prose)) continue;
    cells.push_back(unquoted(line.substr(start, i - start)));
    start = i + 1;
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

/// Of a table with more than one column besides the numbers.
std::size_t label_column(const Row& header, std::size_t width) {
  for (const char* title : {"label", "display_name", "name", "class_name", "class"}) {
    const auto found = std::ranges::find(header, title, lower_case);
    if (found != header.end() && header.size() == width) return found - header.begin();
  }
  fail("it has {} columns, and no header calls one of them label or name; keep only the numbers and the labels", width);
}

/// `0,zero` or `zero,0`, perhaps under a few rows of titles.
std::optional<Labels> from_table(const Labels& lines, char separator) {
  Rows rows = map(lines, [&](const std::string& line) { return cells_of(line, separator); });
  std::erase(rows, Row());
  const auto is_numbered = [](const Row& row) {
    return row.size() > 1 && (number_in(row[0]) || number_in(row.back()));
  };
  const int64_t titles = std::ranges::find_if(rows, is_numbered) - rows.begin();
  const Rows body = sublist(rows, titles);
  if (std::ssize(body) <= titles || !std::ranges::all_of(body, is_numbered)) return std::nullopt;

  const std::size_t width = body[0].size();
  require(std::ranges::all_of(body, [&](const Row& row) { return row.size() == width; }),
          "its rows have different numbers of cells; put quotes around the labels that have a {} in them",
          quote({&separator, 1}));
  if (width == 2) return numbered(column(body, 0), column(body, 1));
  const std::size_t numbers = are_numbers(column(body, 0)) ? 0 : width - 1;
  return numbered(column(body, numbers), column(body, label_column(titles > 0 ? rows[titles - 1] : Row(), width)));
}

/// `0 zero`. A space is weak evidence: "1 star" and "2 stars" are whole labels.
std::optional<Labels> after_numbers(const Labels& lines) {
  const Labels numbers = map(lines, [](const std::string& line) { return line.substr(0, line.find(' ')); });
  const Labels labels =
      map(lines, [](const std::string& line) { return unquoted(line.substr(std::min(line.find(' '), line.size()))); });
  const bool are_names = !contains(labels, "") && std::set(labels.begin(), labels.end()).size() == labels.size();
  return are_names ? by_number(numbers, labels, 0) : std::nullopt;
}

Labels from_lines(std::string_view text) {
  Labels lines;
  for (const std::string_view line : split_text(text, '\n')) {
    if (!trim(line).empty()) lines.emplace_back(trim(line));
  }
  for (const char separator : {'\t', ',', ';', ':'}) {
    if (const std::optional<Labels> labels = from_table(lines, separator)) return *labels;
  }
  return after_numbers(lines).value_or(map(lines, unquoted));
}

/// ImageNet's usual index has an identifier and then the name.
std::string label_in(const JsonNode& entry) {
  const std::vector<JsonNode> parts = entry.one_or_more();
  if (parts.empty()) entry.fail("expected a label");
  return parts.back().text();
}

Labels from_json(const JsonNode& document) {
  if (document.is_array()) {
    const Labels labels = map(document.items(), label_in);
    const Labels firsts = map(document.items(), [](const JsonNode& item) {
      return item.one_or_more().size() > 1 ? item.items()[0].text() : "";
    });
    return (contains(firsts, "") ? std::nullopt : numbered(firsts, labels)).value_or(labels);
  }
  const JsonNode table = document.find("id2label").value_or(document.find("label2id").value_or(document));
  const Labels values = map(table.members(), label_in);
  const auto labels = table.blame([&] { return numbered(map(table.members(), std::mem_fn(&JsonNode::key)), values); });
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
