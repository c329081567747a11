#include "formats/json/writer.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "support/text.h"

namespace graphmill {
namespace {

/// The position of the first of `marks` that is in no string and no brackets, or else the size of the text.
std::size_t find_outermost(std::string_view text, std::string_view marks) {
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (depth == 0 && marks.find(text[i]) != std::string_view::npos) return i;
    if (text[i] == '[' || text[i] == '{') ++depth;
    if (text[i] == ']' || text[i] == '}') --depth;
    if (text[i] != '"') continue;
    while (text[++i] != '"') i += text[i] == '\\' ? 1 : 0;
  }
  return text.size();
}

/// `text` is a value, after its key if it has one.
void write_indented(std::string_view text, std::size_t indent, std::string& out) {
  constexpr std::size_t line_width = 119;  // and a comma
  const std::size_t start = indent + text.size() <= line_width ? text.size() : find_outermost(text, "[{") + 1;
  if (start + 1 >= text.size()) return void(out += text);
  std::string_view items = text.substr(start, text.size() - start - 1);
  const bool fills_lines = items.find_first_of("\"[{") == std::string_view::npos;  // as numbers do
  out += text.substr(0, start);
  for (std::size_t line_start = 0; !items.empty();) {
    const std::string_view item = items.substr(0, find_outermost(items, ","));
    if (fills_lines && line_start > 0 && out.size() - line_start + item.size() < line_width) {
      out += ' ';
    } else {
      line_start = out.size();
      out.append("\n").append(indent + 2, ' ');
    }
    write_indented(item, indent + 2, out);
    items.remove_prefix(std::min(item.size() + 2, items.size()));
    if (!items.empty()) out += ',';
  }
  out.append("\n").append(indent, ' ') += text.back();
}

}  // namespace

Json::Json(std::string_view text) : text_(nlohmann::json(well_formed(text)).dump()) {}

// nlohmann_json would write null for what is not finite, and its digits are not always the shortest.
Json::Json(double number) : text_(fmt::to_string(number)) {
  if (std::isnan(number)) {
    text_ = "\"NaN\"";
  } else if (std::isinf(number)) {
    text_ = number > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  } else if (text_.find_first_of(".e") == std::string::npos) {
    text_ += ".0";
  }
}

Json& Json::append(std::string_view key, const Json& item) {
  const std::string_view separator = empty() ? "" : ", ";
  const char closer = text_.back();
  text_.pop_back();
  text_.append(separator).append(key).append(item.text_) += closer;
  return *this;
}

std::string Json::dump() const {
  std::string out;
  write_indented(text_, 0, out);
  return out += '\n';
}

}  // namespace graphmill
