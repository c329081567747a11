#include "ir/text/literals.h"

#include "support/parse_number.h"
#include "support/text.h"
#include "tensor/strided.h"

namespace graphmill {
namespace {

using Kind = Lexer::Kind;

Dim parse_dim(Lexer& lexer, const std::function<Dim(const std::string&)>& symbol) {
  const bool is_one_token = lexer.sees(",", 1) || lexer.sees("]", 1) || lexer.sees(">", 1);
  if (!is_one_token || lexer.sees("?")) {
    lexer.skip_to({",", ">", "]"});
    return Dim::unknown();
  }
  const auto size = parse_integer(lexer.peek().spelling);
  if (size && *size < 0) lexer.fail_expecting("a size");
  const std::string name = lexer.word_or_string();
  return size ? Dim(*size) : symbol(name);
}

template <class T>
T parse_element(Lexer& lexer, DType dtype) {
  if (lexer.take("true")) return 1;
  if (lexer.take("false")) return 0;
  const std::optional<T> value = parse_number<T>(lexer.peek().spelling);
  const auto real = static_cast<double>(value.value_or(0));
  const bool fits = !std::isfinite(real) || (real >= lowest(dtype) && real <= highest(dtype));
  if (!value || !fits) lexer.fail_expecting(fmt::format("a value of type {}", dtype));
  lexer.word();
  return *value;
}

Attribute parse_list(Lexer& lexer) {
  Texts texts;
  Ints integers;
  Reals reals;
  const bool holds_strings = lexer.peek().kind == Kind::String;
  lexer.list("]", [&] {
    if (holds_strings) return texts.push_back(lexer.string());
    if (const auto integer = parse_integer(lexer.peek().spelling)) integers.push_back(*integer);
    reals.push_back(parse_element<double>(lexer, DType::Float64));
  });
  if (holds_strings) return texts;
  return integers.size() == reals.size() ? Attribute(integers) : Attribute(reals);
}

}  // namespace

Type parse_type(Lexer& lexer, const std::function<Dim(const std::string&)>& symbol) {
  if (lexer.take("?")) return {};
  if (lexer.take("list")) {
    lexer.expect("<");
    if (lexer.sees("list") || lexer.sees("?")) lexer.fail_expecting("a tensor type");
    const Type element = parse_type(lexer, symbol);
    const Dim length = lexer.take(",") ? parse_dim(lexer, symbol) : Dim::unknown();
    lexer.expect(">");
    return Type::list(element, length);
  }
  const DType dtype = parse_dtype(lexer.word());
  lexer.expect("[");
  if (lexer.take("*")) {
    lexer.expect("]");
    return Type::unranked(dtype);
  }
  Shape shape;
  lexer.list("]", [&] { shape.push_back(parse_dim(lexer, symbol)); });
  return {dtype, shape};
}

Type parse_fixed_type(Lexer& lexer) {
  Type type = parse_type(lexer, [](const std::string&) { return Dim::unknown(); });
  require(type.is_fixed(), "a constant needs a fixed shape, not {}", type);
  return type;
}

Tensor parse_elements(Lexer& lexer, const Type& type) {
  const Ints shape = fixed(type.shape());
  const Tensor elements = with_compute_type(type.dtype(), [&]<class T>(T) {
    std::vector<T> values;
    lexer.expect("[");
    lexer.list("]", [&] { values.push_back(parse_element<T>(lexer, type.dtype())); });
    return Tensor::vector(values).cast(type.dtype());
  });
  constexpr int64_t most_repeats = 1 << 24;
  if (elements.size() == 1 && element_count(shape) <= most_repeats) return broadcast(elements.reshaped({}), shape);
  require(elements.size() == element_count(shape), "{} needs {} elements, not {}", type, element_count(shape),
          elements.size());
  return elements.reshaped(shape);
}

Attribute parse_literal(Lexer& lexer) {
  if (lexer.peek().kind == Kind::String) return lexer.string();
  if (lexer.take("[")) return parse_list(lexer);
  if (lexer.sees("true") || lexer.sees("false")) return lexer.word() == "true";
  if (lexer.sees("[", 1)) return parse_elements(lexer, parse_fixed_type(lexer));
  if (parse_integer(lexer.peek().spelling)) return parse_element<int64_t>(lexer, DType::Int64);
  if (!parse_real(lexer.peek().spelling))
    lexer.fail_expecting("a value such as %x, a number, a list or a string in quotes");
  return parse_element<double>(lexer, DType::Float64);
}

}  // namespace graphmill
