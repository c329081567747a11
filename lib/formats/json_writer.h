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
  // NOLINTBEGIN(google-explicit-constructor)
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
  // NOLINTEND(google-explicit-constructor)

  static Json array() { return {'[', ']'}; }
  static Json object() { return {'{', '}'}; }

  Json& push(Json item);
  /// Adds a key, which must be new.
  Json& set(std::string_view key, Json value);
  bool empty() const { return children_.empty(); }

  /// Indented, with whatever fits on one line, and a final newline.
  std::string dump() const;
  std::string one_line() const;

 private:
  Json(char opener, char closer) : text_(1, opener), closer_(closer) {}

  void write_line(std::string& out) const;
  void write_indented(std::string& out, std::size_t indent) const;

  std::string text_;  // up to the first child: a key, then a whole scalar or an opening bracket
  char closer_ = 0;
  std::vector<Json> children_;
  std::size_t children_width_ = 0;
};

}  // namespace graphmill
