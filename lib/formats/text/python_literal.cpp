#include "formats/text/python_literal.h"

#include <re2/re2.h>

namespace graphmill {
namespace {

std::string in_double_quotes(std::string_view content) {
  std::string text = "\"";
  for (std::size_t i = 0; i < content.size(); ++i) {
    const bool is_escaped = content[i] == '\\';
    const char letter = content[is_escaped ? ++i : i];
    if (letter == '"' || (is_escaped && letter != '\'')) text += '\\';
    text += letter;
  }
  return text + '"';
}

}  // namespace

std::string python_literal_as_json(std::string_view text) {
  // What JSON has too; a string in single quotes; a number as a key; any other character.
  static const RE2 token(R"re((?s)("(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/)|('(?:[^'\\]|\\.)*')|(-?\d+)\s*:|(.))re");
  std::string json;
  for (std::string_view same, string, key, other; RE2::Consume(&text, token, &same, &string, &key, &other);) {
    if (!string.empty()) json += in_double_quotes(string.substr(1, string.size() - 2));
    if (!key.empty()) json += in_double_quotes(key) + ':';
    json.append(same).append(other == "(" ? "[" : other == ")" ? "]" : other);
  }
  return json;
}

}  // namespace graphmill
