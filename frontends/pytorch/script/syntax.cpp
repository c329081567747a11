#include "frontends/pytorch/script/syntax.h"

#include <charconv>

#include "support/text.h"

namespace graphmill::from_pytorch {
namespace {

using Kind = Syntax::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_word(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c & 0x80) != 0;
}

Syntax syntax(Kind kind, std::vector<Syntax> parts = {}, std::string text = {}) {
  return {.kind = kind, .text = std::move(text), .parts = std::move(parts)};
}

/// Unlike a braced list, it moves them.
template <class... Parts>
std::vector<Syntax> listed(Parts&&... parts) {
  std::vector<Syntax> list;
  (list.push_back(std::forward<Parts>(parts)), ...);
  return list;
}

class Parser {
 public:
  explicit Parser(std::string_view source) : source_(source), rest_(source) {}

  Syntax file() {
    Syntax result = block(0);
    if (!rest_.empty()) fail_expecting("a statement");
    return result;
  }

 private:
  /// Bounds the depth of the tree, and so every recursion over it.
  struct Nesting {
    explicit Nesting(Parser& parser) : parser(parser), outer(parser.depth_) { deepen(); }
    ~Nesting() { parser.depth_ = outer; }
    void deepen() {
      constexpr int deepest = 200;
      const bool is_too_deep = ++parser.depth_ > deepest;
      require(!is_too_deep, "line {}: the code is nested more than {} deep", parser.line_if(is_too_deep), deepest);
    }
    Parser& parser;
    int outer;
  };

  int64_t line_if(bool is_needed) const {
    return is_needed ? 1 + std::ranges::count(source_.substr(0, source_.size() - rest_.size()), '\n') : 0;
  }
  [[noreturn]] void fail_expecting(std::string_view wanted) const {
    fail("line {}: expected {}, not {}", line_if(true), wanted,
         quote(rest_.substr(0, std::min<std::size_t>(rest_.find('\n'), 30))));
  }

  // Characters.

  char peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(brackets_ > 0 ? " \r\n" : " \r"), rest_.size()));
    return rest_.empty() ? '\n' : rest_[0];
  }
  bool take(std::string_view token) {
    peek();
    const bool goes_on = rest_.size() > token.size() && is_in_word(token.back()) && is_in_word(rest_[token.size()]);
    if (!rest_.starts_with(token) || goes_on) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!take(token)) fail_expecting(quote(token));
  }
  std::string word() {
    if (!is_in_word(peek())) fail_expecting("a name");
    const std::string_view text(rest_.begin(), std::ranges::find_if_not(rest_, is_in_word));
    rest_.remove_prefix(text.size());
    return std::string(text);
  }
  /// That of the next line that is not blank, or -1 at the end.
  int64_t indentation() {
    const std::size_t first = rest_.find_first_not_of(" \r\n");
    if (first == std::string_view::npos) return rest_ = {}, -1;
    const std::size_t start = rest_.rfind('\n', first) + 1;
    rest_.remove_prefix(start);
    return static_cast<int64_t>(first - start);
  }

  // Expressions.

  IValue string() {
    const char closer = rest_[0];
    std::string text;
    for (rest_.remove_prefix(1); !rest_.starts_with(closer);) {
      if (rest_.size() < 2) fail_expecting("the end of a string");
      const bool is_escape = rest_[0] == '\\';
      const std::string_view digits = rest_.substr(1, 3);
      std::size_t length = is_escape ? 2 : 1;
      char c = rest_[length - 1];
      if (unsigned code = 0; is_escape && is_digit(c)) {
        length = std::max<std::size_t>(
            std::from_chars(digits.data(), digits.data() + digits.size(), code, 8).ptr - rest_.data(), 2);
        c = static_cast<char>(code);
      } else if (const std::size_t known = std::string_view("abfnrtv").find(c);
                 is_escape && known != std::string_view::npos) {
        c = "\a\b\f\n\r\t\v"[known];
      }
      text += c;
      rest_.remove_prefix(length);
    }
    rest_.remove_prefix(1);
    return text;
  }

  IValue number() {
    std::size_t end = 1;
    while (end < rest_.size() && (is_in_word(rest_[end]) || rest_[end] == '.' ||
                                  (rest_[end - 1] == 'e' && contains(std::string_view("+-"), rest_[end]))))
      ++end;
    const std::optional<int64_t> whole = parse_integer(rest_.substr(0, end));
    const std::optional<double> real = parse_real(rest_.substr(0, end));
    if (!real) fail_expecting("a number");
    rest_.remove_prefix(end);
    return whole ? IValue(*whole) : *real;
  }

  /// What lies between brackets, once the first is taken.
  std::vector<Syntax> items_until(std::string_view closer, bool* has_comma = nullptr) {
    std::vector<Syntax> items;
    for (++brackets_; !take(closer);) {
      Syntax item = expression();
      if (closer == "}") {
        expect(":");
        items.push_back(std::exchange(item, expression()));
      } else if (closer == "]" && take(":")) {
        item = syntax(Kind::Range, listed(std::move(item), expression()));
      } else if (item.kind == Kind::Name && take(":")) {
        item = declaration(std::move(item));
      } else if (item.kind == Kind::Name && take("=")) {
        item = syntax(Kind::Keyword, listed(expression()), item.text);
      }
      items.push_back(std::move(item));
      if (!take(",") && peek() != closer[0]) fail_expecting(quote(closer));
      if (has_comma && source_[source_.size() - rest_.size() - 1] == ',') *has_comma = true;
    }
    --brackets_;
    return items;
  }

  Syntax atom() {
    const auto literal = [](IValue value) { return Syntax{.kind = Kind::Literal, .value = std::move(value)}; };
    const char first = peek();
    if (first == '"' || first == '\'') return literal(string());
    if (is_digit(first) || first == '-') return literal(number());
    if (take("[")) return syntax(Kind::List, items_until("]"));
    if (take("{")) return syntax(Kind::Dict, items_until("}"));
    if (take("(")) {
      bool has_comma = false;
      std::vector<Syntax> items = items_until(")", &has_comma);
      return items.size() == 1 && !has_comma ? std::move(items[0]) : syntax(Kind::Tuple, std::move(items));
    }
    const std::string name = word();
    if (name == "None") return literal({});
    if (name == "True" || name == "False") return literal(name == "True");
    return name == "inf" || name == "nan" ? literal(parse_real(name).value()) : syntax(Kind::Name, {}, name);
  }

  Syntax expression() {
    Nesting nesting(*this);
    for (Syntax result = atom();; nesting.deepen()) {
      if (take(".")) {
        result = syntax(Kind::Attribute, listed(std::move(result)), word());
      } else if (const bool is_call = take("("); is_call || take("[")) {
        std::vector<Syntax> parts = items_until(is_call ? ")" : "]");
        parts.insert(parts.begin(), std::move(result));
        result = syntax(is_call ? Kind::Call : Kind::Subscript, std::move(parts));
      } else {
        return result;
      }
    }
  }

  /// One expression, or a tuple without brackets.
  Syntax expressions() {
    std::vector<Syntax> items = listed(expression());
    if (peek() != ',') return std::move(items[0]);
    while (take(",") && peek() != '=' && peek() != '\n') items.push_back(expression());
    return syntax(Kind::Tuple, std::move(items));
  }

  // Statements.

  Syntax declaration(Syntax target) {
    std::vector<Syntax> parts = listed(std::move(target), expression());
    if (take("=")) parts.push_back(expression());
    return syntax(Kind::Declare, std::move(parts));
  }

  Syntax block(int64_t indent) {
    const Nesting nesting(*this);
    Syntax result;
    while (indentation() == indent) result.parts.push_back(statement(indent));
    return result;
  }

  Syntax body(int64_t outer) {
    expect(":");
    if (peek() != '\n' || indentation() <= outer) fail_expecting("an indented block");
    return block(indentation());
  }

  Syntax definition(Kind kind, int64_t indent) {
    std::string name = word();
    std::vector<Syntax> parts = take("(") ? items_until(")") : std::vector<Syntax>();
    if (take("->")) expression();
    parts.insert(parts.begin(), body(indent));
    return syntax(kind, std::move(parts), std::move(name));
  }

  Syntax statement(int64_t indent) {
    if (take("def")) return definition(Kind::Function, indent);
    if (take("class")) return definition(Kind::Class, indent);
    if (take("if")) {
      std::vector<Syntax> parts = listed(expression());
      parts.push_back(body(indent));
      const std::string_view line = rest_;
      const bool has_else = indentation() == indent && take("else");
      if (!has_else) rest_ = line;
      parts.push_back(has_else ? body(indent) : Syntax());
      return syntax(Kind::If, std::move(parts));
    }
    if (const bool is_for = take("for"); is_for || take("while")) {
      std::vector<Syntax> parts = listed(expression());
      if (is_for) {
        expect("in");
        expect("range");
        parts.push_back(expression());
      }
      parts.push_back(body(indent));
      return syntax(is_for ? Kind::For : Kind::While, std::move(parts));
    }
    if (take("with")) {
      std::vector<Syntax> parts = listed(expression());
      if (take("as")) parts.push_back(expression());
      parts.insert(parts.begin(), body(indent));
      return syntax(Kind::With, std::move(parts));
    }
    Syntax result = simple_statement();
    if (peek() != '\n') fail_expecting("the end of the line");
    return result;
  }

  Syntax simple_statement() {
    if (take("pass")) return {};
    if (take("return")) return syntax(Kind::Return, listed(expressions()));
    Syntax first = expressions();
    if (take(":")) return declaration(std::move(first));
    return take("=") ? syntax(Kind::Assign, listed(std::move(first), expressions())) : std::move(first);
  }

  std::string_view source_;
  std::string_view rest_;
  int brackets_ = 0;
  int depth_ = 0;
};

}  // namespace

std::string Syntax::dotted_name() const {
  if (kind == Kind::Name) return text;
  const std::string object = kind == Kind::Attribute ? parts[0].dotted_name() : "";
  return object.empty() ? "" : object + "." + text;
}

Syntax parse_source(std::string_view source) { return Parser(source).file(); }

}  // namespace graphmill::from_pytorch
