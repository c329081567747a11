#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace graphmill {

/// The tokens of the text form, with a cursor that can go back.
class Lexer {
 public:
  enum class Kind : std::uint8_t { Word, String, Label, Mark, End };
  struct Token {
    Kind kind;
    std::string_view spelling;
  };

  /// `source` names the text in errors.
  Lexer(std::string_view text, std::string source);

  const Token& peek(std::size_t ahead = 0) const { return tokens_[std::min(position + ahead, tokens_.size() - 1)]; }
  bool sees(std::string_view spelling, std::size_t ahead = 0) const { return peek(ahead).spelling == spelling; }
  /// Moves past the next token if it is this one.
  bool take(std::string_view spelling);
  void expect(std::string_view spelling);

  /// Each of these takes the next token, which must be of that kind.
  std::string_view word();
  std::string string();
  std::string word_or_string();
  std::string_view label();

  /// Moves on to the first of `stops` that is outside brackets.
  void skip_to(std::initializer_list<std::string_view> stops);

  /// Calls `item` for each of a list with commas, and takes `closer` at its end.
  template <class Item>
  void list(std::string_view closer, const Item& item) {
    while (!take(closer)) {
      item();
      if (!sees(closer)) expect(",");
    }
  }

  /// "model.mil:3:14"
  std::string place(std::size_t token) const;
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

  std::size_t position = 0;

 private:
  std::string_view next(Kind kind, std::string_view wanted);

  std::string_view text_;
  std::string source_;
  std::vector<Token> tokens_;
};

/// The name of the value that a label stands for: `%x`, `%x#2` and `%"x"` give `x`, and `%7` gives none.
std::string name_in_label(std::string_view label);
/// A label for a name that is not empty.
std::string label_for(std::string_view name);

}  // namespace graphmill
