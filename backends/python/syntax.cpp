#include "backends/python/syntax.h"

#include <array>
#include <cctype>
#include <cmath>

#include "support/text.h"

namespace graphmill::python {
namespace {

constexpr std::size_t line_width = 100;
constexpr std::size_t indent = 4;
constexpr std::size_t longest_name = 48;

// How tightly things bind. Nothing is looser than 0, which stands for "no operator".
constexpr int comparison = 5;
constexpr int sign = 12;
constexpr int power = 13;
constexpr int atom = 14;

int precedence_of(std::string_view word) {
  // clang-format off
  constexpr auto operators = std::to_array<std::pair<std::string_view, int>>({
      {"if", 1}, {"else", 1}, {"or", 2}, {"and", 3}, {"not", 4},
      {"<", comparison}, {"<=", comparison}, {">", comparison}, {">=", comparison}, {"==", comparison},
      {"!=", comparison}, {"|", 6}, {"^", 7}, {"&", 8}, {"<<", 9}, {">>", 9}, {"+", 10}, {"-", 10},
      {"*", 11}, {"/", 11}, {"//", 11}, {"%", 11}, {"@", 11}, {"**", power}});
  // clang-format on
  const auto* found = std::ranges::find(operators, word, [](const auto& entry) { return entry.first; });
  return found == operators.end() ? 0 : found->second;
}

bool is_word_part(char c) { return c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0; }

/// Visits the positions outside of strings, with the number of brackets around each. A bracket is not inside itself.
template <class Visit>
void scan(std::string_view code, const Visit& visit) {
  int depth = 0;
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (code[i] == '"') {
      for (++i; i < code.size() && code[i] != '"'; ++i) i += code[i] == '\\' ? 1 : 0;
      continue;
    }
    depth -= contains(std::string_view(")]}"), code[i]) ? 1 : 0;
    visit(i, depth);
    depth += contains(std::string_view("([{"), code[i]) ? 1 : 0;
  }
}

std::vector<std::string_view> split_outside_brackets(std::string_view code, char separator) {
  std::vector<std::string_view> parts;
  std::size_t begin = 0;
  scan(code, [&](std::size_t i, int depth) {
    if (depth > 0 || code[i] != separator) return;
    parts.push_back(code.substr(begin, i - begin));
    begin = i + 1;
  });
  parts.push_back(code.substr(begin));
  return parts;
}

int loosest_in(std::string_view code) {
  int loosest = code.starts_with('-') || code.starts_with('~') ? sign : atom;
  for (const std::string_view word : split_outside_brackets(code, ' ')) {
    if (const int precedence = precedence_of(word)) loosest = std::min(loosest, precedence);
  }
  return loosest;
}

int needed_after(std::string_view text) {
  if (text.ends_with('-') || text.ends_with('~') || text.ends_with('*')) return power;
  if (!text.ends_with(' ')) return 0;
  text.remove_suffix(1);
  const int precedence = precedence_of(text.substr(text.find_last_of(" (") + 1));
  return precedence == power ? sign : precedence + (precedence > 0 ? 1 : 0);
}

int needed_before(std::string_view rest) {
  if (rest.starts_with('.') || rest.starts_with('[') || rest.starts_with('(')) return atom;
  if (!rest.starts_with(' ')) return 0;
  const int precedence = precedence_of(rest.substr(1, rest.find(' ', 1) - 1));
  return precedence + (precedence == 1 || precedence == comparison || precedence == power ? 1 : 0);
}

/// What the longest pair of outermost brackets encloses.
std::string_view longest_bracketed(std::string_view code) {
  std::string_view longest;
  std::size_t open = 0;
  scan(code, [&](std::size_t i, int depth) {
    if (depth > 0) return;
    if (contains(std::string_view("([{"), code[i])) open = i + 1;
    if (contains(std::string_view(")]}"), code[i]) && i - open > longest.size()) longest = code.substr(open, i - open);
  });
  return longest;
}

/// Starts a line at each of the loosest operators, which Python allows inside brackets.
Code broken_at_operators(std::string_view expression, int depth) {
  const int loosest = loosest_in(expression);
  if (loosest == atom || indent * depth + expression.size() <= line_width) return laid_out(expression, depth);
  Code text;
  Code line;
  for (const std::string_view word : split_outside_brackets(expression, ' ')) {
    if (precedence_of(word) == loosest && !line.empty()) text += laid_out(std::exchange(line, ""), depth);
    line += (line.empty() ? "" : " ") + Code(word);
  }
  return text + laid_out(line, depth);
}

/// The value that a statement assigns or returns, if brackets around it are the best place to break the line.
std::string_view value_to_bracket(std::string_view statement) {
  const auto words = split_outside_brackets(statement, ' ');
  const auto lead = words[0] == "return" ? words.begin() : std::ranges::find(words, "=");
  if (lead == words.end() || contains(std::string_view("([{"), statement.back())) return {};
  const std::string_view value = statement.substr(lead->data() + lead->size() + 1 - statement.data());
  return loosest_in(value) < sign || longest_bracketed(value).empty() ? value : std::string_view();
}

int to_id(std::string_view digits) { return static_cast<int>(parse_integer(digits).value_or(0)); }

}  // namespace

void splice(Code& text, std::string_view piece, std::string_view rest) {
  const int needed = std::max(needed_after(text), needed_before(rest));
  text += needed > 0 && loosest_in(piece) < needed ? fmt::format("({})", piece) : piece;
}

Code expand(std::string_view pattern, const std::function<Code(std::string_view)>& lookup) {
  Code text;
  for (std::size_t open = pattern.find('{'); open != std::string_view::npos; open = pattern.find('{')) {
    const std::size_t close = pattern.find('}', open);
    const Code piece = lookup(pattern.substr(open + 1, close - open - 1));
    text += pattern.substr(0, open);
    pattern.remove_prefix(close + 1);
    if (piece.empty() && text.ends_with(", ")) text.resize(text.size() - 2);
    splice(text, piece, pattern);
  }
  return text += pattern;
}

Code fill(std::string_view pattern, const Codes& pieces) {
  return expand(pattern, [&, next = std::size_t{0}](std::string_view) mutable { return pieces.at(next++); });
}

Code listed(const Codes& items) {
  Code text;
  for (const Code& item : items) text += text.empty() || item.empty() ? item : ", " + item;
  return text;
}

Code invocation(std::string_view function, const Codes& arguments) {
  return fmt::format("{}({})", function, listed(arguments));
}

Code tuple(const Codes& items) { return fmt::format("({}{})", listed(items), items.size() == 1 ? "," : ""); }

Code keyword(std::string_view name, const Code& value, std::string_view usual) {
  return value == usual ? "" : fmt::format("{}={}", name, value);
}

Code string_literal(std::string_view text) {
  Code literal = "\"";
  while (!text.empty()) {
    const std::size_t length = std::max<std::size_t>(utf8_length(text), 1);
    std::uint32_t point = static_cast<unsigned char>(text[0]) & (length == 1 ? 0xFFU : 0x7FU >> length);
    for (const char next : text.substr(1, length - 1)) point = point << 6 | (static_cast<unsigned char>(next) & 0x3FU);
    if (point == '"' || point == '\\') literal += '\\';
    if (point >= ' ' && point <= '~') {
      literal += static_cast<char>(point);
    } else if (point <= 0xFF) {
      literal += point == '\n' ? "\\n" : fmt::format("\\x{:02x}", point);
    } else {
      literal += point <= 0xFFFF ? fmt::format("\\u{:04x}", point) : fmt::format("\\U{:08x}", point);
    }
    text.remove_prefix(length);
  }
  return literal + '"';
}

Code real_literal(double value) {
  if (std::isnan(value)) return "math.nan";
  if (std::isinf(value)) return value < 0 ? "-math.inf" : "math.inf";
  const Code digits = fmt::format("{}", value);
  return digits.find_first_of(".e") == Code::npos ? digits + ".0" : digits;
}

Code bool_literal(bool value) { return value ? "True" : "False"; }

Codes integer_literals(const Ints& values) {
  return map(values, [](int64_t value) { return std::to_string(value); });
}

Codes element_literals(const Tensor& tensor) {
  if (tensor.dtype() == DType::Bool) return map(tensor.values<int64_t>(), bool_literal);
  if (tensor.dtype() == DType::Float64) return map(tensor.values<double>(), real_literal);
  // The shortest digits of the largest float are a little larger still, and PyTorch takes them to overflow.
  const auto digits = [](float value) {
    return real_literal(std::abs(value) == highest(DType::Float32) ? value : Attribute(value).get<double>());
  };
  if (is_float(tensor.dtype())) return map(tensor.values<float>(), digits);
  if (tensor.dtype() == DType::UInt64)
    return map(tensor.values<std::uint64_t>(), [](std::uint64_t value) { return std::to_string(value); });
  return integer_literals(tensor.values<int64_t>());
}

Code nested_lists(const Codes& elements, const Ints& shape) {
  if (shape.empty()) return elements.at(0);
  const Ints inner = sublist(shape, 1);
  const int64_t step = element_count(inner);
  const auto row = [&](int64_t i) { return nested_lists(sublist(elements, i * step, (i + 1) * step), inner); };
  return "[" + listed(map(iota(0, shape[0]), row)) + "]";
}

Code attribute_literal(const Attribute& attribute) {
  if (const auto* flag = attribute.get_if<bool>()) return bool_literal(*flag);
  if (const auto* integer = attribute.get_if<int64_t>()) return std::to_string(*integer);
  if (const auto* real = attribute.get_if<double>()) return real_literal(*real);
  if (const auto* text = attribute.get_if<std::string>()) return string_literal(*text);
  if (const auto* tensor = attribute.get_if<Tensor>()) return nested_lists(element_literals(*tensor), tensor->shape());
  if (const auto* integers = attribute.get_if<Ints>()) return "[" + listed(integer_literals(*integers)) + "]";
  if (const auto* reals = attribute.get_if<Reals>()) return "[" + listed(map(*reals, real_literal)) + "]";
  return "[" + listed(map(attribute.get<Texts>(), string_literal)) + "]";
}

bool is_keyword(std::string_view name) {
  constexpr auto keywords = std::to_array<std::string_view>(
      {"False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
       "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
       "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
       "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"});
  return contains(keywords, name);
}

std::string to_name(std::string_view text) {
  std::string name;
  for (const char c : text) {
    const char safe = is_word_part(c) ? c : '_';
    const bool is_needed = safe != '_' || (name.empty() ? c == '_' : !name.ends_with('_'));
    if (is_needed && name.size() < longest_name) name += safe;
  }
  if (name.ends_with('_') && (name.size() == 1 || !text.ends_with('_'))) name.pop_back();
  return name;
}

void for_each_name(std::string_view code, const std::function<void(std::string_view)>& visit) {
  scan(code, [&](std::size_t i, int) {
    if (!is_word_part(code[i]) || (i > 0 && (is_word_part(code[i - 1]) || code[i - 1] == '.'))) return;
    visit({code.begin() + i, std::find_if_not(code.begin() + i, code.end(), is_word_part)});
  });
}

Code laid_out(std::string_view statement, int depth) {
  const std::string margin(indent * depth, ' ');
  const bool is_long = margin.size() + statement.size() > line_width;
  if (const std::string_view value = is_long ? value_to_bracket(statement) : ""; value.size() > 1) {
    return laid_out(Code(statement.substr(0, statement.size() - value.size())) + "(", depth) +
           broken_at_operators(value, depth + 1) + margin + ")\n";
  }
  const std::string_view inside = is_long ? longest_bracketed(statement) : "";
  if (inside.empty()) return fmt::format("{}{}\n", margin, statement);
  const std::size_t open = inside.data() - statement.data();
  Code text = laid_out(statement.substr(0, open), depth);
  const auto items = split_outside_brackets(inside, ',');
  if (items.size() == 1 || margin.size() + indent + inside.size() <= line_width) {
    text += broken_at_operators(inside, depth + 1);
  } else {
    for (const std::string_view item : items) text += item.empty() ? "" : laid_out(Code(trim(item)) + ",", depth + 1);
  }
  // The closing bracket is hidden from the scan of what follows it.
  Code rest = laid_out("_" + Code(statement.substr(open + inside.size() + 1)), depth);
  rest[margin.size()] = statement[open + inside.size()];
  return text + rest;
}

Code marked(Mark mark, std::string_view content) { return fmt::format("{0}{1}{0}", static_cast<char>(mark), content); }

Code marked(Mark mark, int id) { return marked(mark, std::to_string(id)); }

std::vector<int> marked_ids(std::string_view code, Mark mark) {
  const auto parts = split_text(code, static_cast<char>(mark));
  std::vector<int> ids;
  for (std::size_t i = 1; i < parts.size(); i += 2) ids.push_back(to_id(parts[i]));
  return ids;
}

Code replace_marks(std::string_view code, Mark mark, const std::function<Code(std::string_view)>& spell) {
  const auto parts = split_text(code, static_cast<char>(mark));
  Code text(parts[0]);
  for (std::size_t i = 1; i + 1 < parts.size(); i += 2) {
    splice(text, spell(parts[i]), parts[i + 1]);
    text += parts[i + 1];
  }
  return text;
}

Code replace_ids(std::string_view code, Mark mark, const std::function<Code(int)>& spell) {
  return replace_marks(code, mark, [&](std::string_view digits) { return spell(to_id(digits)); });
}

}  // namespace graphmill::python
