#include "ir/text/lexer.h"

#include <algorithm>
#include <charconv>

#include "support/text.h"

namespace graphmill {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_letter(char c) { return is_digit(c) || c == '.' || is_identifier({&c, 1}); }
bool is_label_letter(char c) { return is_word_letter(c) || c == '/'; }

/// With its quotes. One that is not closed runs to the end of the line, and `unquote` refuses it.
std::size_t string_length(std::string_view text) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != '"' && text[end] != '\n') end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

std::size_t word_length(std::string_view text) {
  const bool is_number = text[0] == '-' || is_digit(text[0]);
  std::size_t end = 1;
  const auto is_exponent_sign = [&] {
    return is_number && (text[end] == '-' || text[end] == '+') && (text[end - 1] | 0x20) == 'e';
  };
  while (end < text.size() && !text.substr(end).starts_with("..") && (is_word_letter(text[end]) || is_exponent_sign()))
    ++end;
  return end;
}

std::size_t label_length(std::string_view text) {
  std::size_t end = text.starts_with("%\"") ? 1 + string_length(text.substr(1)) : 1;
  while (end < text.size() && (is_label_letter(text[end]) || text[end] == '#')) ++end;
  return end;
}

Lexer::Token first_token(std::string_view text) {
  using Kind = Lexer::Kind;
  if (text[0] == '"') return {Kind::String, text.substr(0, string_length(text))};
  if (text[0] == '%') return {Kind::Label, text.substr(0, label_length(text))};
  if (text.starts_with("..")) return {Kind::Mark, text.substr(0, 2)};
  const bool is_negative = text[0] == '-' && text.size() > 1 && is_word_letter(text[1]);
  if (is_negative || is_word_letter(text[0])) return {Kind::Word, text.substr(0, word_length(text))};
  return {Kind::Mark, text.substr(0, std::max<std::size_t>(utf8_length(text), 1))};
}

/// Undoes `quote`, and stops at the closing quote.
std::string unquote(std::string_view text) {
  std::string result;
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '"') return result;
    if (text[i] != '\\' || i + 1 == text.size()) {
      result += text[i];
    } else if (text[++i] == 'x') {
      unsigned char byte = 0;
      const std::string_view digits = text.substr(i + 1, 2);
      const char* end = std::to_address(digits.end());
      require(digits.size() == 2 && std::from_chars(std::to_address(digits.begin()), end, byte, 16).ptr == end,
              "\\x needs two hex digits");
      result += static_cast<char>(byte);
      i += 2;
    } else {
      result += text[i] == 'n' ? '\n' : text[i] == 't' ? '\t' : text[i];
    }
  }
  fail("a string is not closed");
}

}  // namespace

Lexer::Lexer(std::string_view text, std::string source) : text_(text), source_(std::move(source)) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (text.empty()) break;
    if (text.starts_with("//")) {
      text.remove_prefix(std::min(text.find('\n'), text.size()));
    } else {
      text.remove_prefix(tokens_.emplace_back(first_token(text)).spelling.size());
    }
  }
  tokens_.push_back({Kind::End, text});
}

bool Lexer::take(std::string_view spelling) {
  const bool found = sees(spelling);
  if (found) ++position;
  return found;
}

void Lexer::expect(std::string_view spelling) {
  if (!take(spelling)) fail_expecting(quote(spelling));
}

std::string_view Lexer::next(Kind kind, std::string_view wanted) {
  if (peek().kind != kind) fail_expecting(wanted);
  return tokens_[position++].spelling;
}

std::string_view Lexer::word() { return next(Kind::Word, "a name or a number"); }
std::string Lexer::string() { return unquote(next(Kind::String, "a string in quotes")); }
std::string Lexer::word_or_string() { return peek().kind == Kind::String ? string() : std::string(word()); }
std::string_view Lexer::label() { return next(Kind::Label, "a value such as %x"); }

void Lexer::skip_to(std::initializer_list<std::string_view> stops) {
  for (int64_t depth = 0; depth > 0 || std::ranges::find(stops, peek().spelling) == stops.end(); ++position) {
    if (sees("(") || sees("[") || sees("{")) ++depth;
    if (sees(")") || sees("]") || sees("}")) --depth;
    if (peek().kind == Kind::End || depth < 0) fail_expecting(quote(*std::prev(stops.end())));
  }
}

std::string Lexer::place(std::size_t token) const {
  const std::string_view before =
      text_.substr(0, tokens_[std::min(token, tokens_.size() - 1)].spelling.data() - text_.data());
  return fmt::format("{}:{}:{}", source_, std::ranges::count(before, '\n') + 1, before.size() - before.rfind('\n'));
}

void Lexer::fail_expecting(std::string_view wanted) const {
  fail("expected {}, not {}", wanted, peek().kind == Kind::End ? "the end" : quote(peek().spelling.substr(0, 40)));
}

std::string name_in_label(std::string_view label) {
  label.remove_prefix(1);
  if (label.starts_with('"')) return unquote(label);
  label = label.substr(0, label.find('#'));
  return std::ranges::all_of(label, is_digit) ? "" : std::string(label);
}

std::string label_for(std::string_view name) {
  const bool is_plain = std::ranges::all_of(name, is_label_letter) && !std::ranges::all_of(name, is_digit);
  return "%" + (is_plain ? std::string(name) : quote(name));
}

}  // namespace graphmill
