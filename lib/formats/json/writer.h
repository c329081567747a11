#pragma once

#include <fmt/format.h>

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

namespace graphmill {

/// A JSON value to write. An object keeps its keys in the order in which they were added.
///
///     Json::object().set("name", name).set("shape", Ints{1, 3}).dump()
class Json {
 public:
  Json() : text_("null") {}
  /// Bytes that are not UTF-8, which JSON cannot hold, are spelled `\xNN`.
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  template <std::integral Integer>
  Json(Integer number) : text_(fmt::to_string(number)) {}
  /// The shortest digits that read back the same. What is not finite becomes "NaN", "Infinity" or "-Infinity".
  Json(double number);
  template <class Item>
  Json(const std::vector<Item>& items) : Json(array()) {
    for (const auto& item : items) push(item);
  }

  static Json array() { return {'[', ']'}; }
  static Json object() { return {'{', '}'}; }

  Json& push(const Json& item) { return append("", item); }
  /// Adds a key, which must be new.
  Json& set(std::string_view key, const Json& value) { return append(Json(key).text_ + ": ", value); }
  /// Whether it is an array or an object with nothing in it.
  bool empty() const { return text_ == "[]" || text_ == "{}"; }

  /// Indented, with whatever fits on one line, and a final newline.
  std::string dump() const;
  const std::string& one_line() const { return text_; }

 private:
  Json(char opener, char closer) : text_{opener, closer} {}

  Json& append(std::string_view key, const Json& item);

  std::string text_;  // on one line; a tree would take several times the memory
};

}  // namespace graphmill
