#include "frontends/pytorch/schema.h"

#include "support/text.h"

namespace graphmill::from_pytorch {
namespace {

/// Sorted by the names of the ops.
constexpr std::string_view all_schemas[]{
#include "frontends/pytorch/schemas.inc"
};

std::string_view op_of(std::string_view schema) { return schema.substr(0, schema.find_first_of(".(")); }

/// With `converts`, also by the conversions that TorchScript tries when no overload fits as it is.
bool fits(std::string_view type, const IValue& value, bool converts) {
  if (type.ends_with('?')) return value.is_none() || fits(type.substr(0, type.size() - 1), value, converts);
  if (type.ends_with(']')) {
    const std::string_view element = type.substr(0, type.rfind('['));
    if (!value.is_sequence()) return (converts || !type.ends_with("[]")) && fits(element, value, false);
    const auto fits_element = [&](const IValue& item) { return fits(element, item, converts); };
    return std::ranges::all_of(value.container().known().items, fits_element);
  }
  const std::optional<DType> number = value.number_type();
  if (type == "Tensor") return value.if_tensor() || (converts && number);
  if (type == "str" || type == "Device") return value.get_if<std::string>();
  if (type == "bool") return number == DType::Bool || (converts && number == DType::Int64);
  if (type == "t") return true;
  if (type == "Object") return value.if_container();
  if (converts && value.if_tensor()) return product(value.tensor().type.shape()) == 1;
  if (type == "Scalar") return number.has_value();
  if (type == "float") return number == DType::Float64 || (converts && number);
  return number == DType::Int64 || (converts && number == DType::Bool);
}

IValue literal(Heap& heap, std::string_view text) {
  if (text == "None") return {};
  if (text == "True" || text == "False") return text == "True";
  if (text == "[]") return heap.list({});
  const std::string_view inside = text.substr(1, text.size() - 2);
  if (text[0] == '[') return heap.list(map(split_text(inside, ','), std::bind_front(literal, std::ref(heap))));
  if (text[0] == '\'') return std::string(inside);
  if (const std::optional<int64_t> whole = parse_integer(text)) return *whole;
  return parse_real(text).value();
}

}  // namespace

IValue Parameter::default_value(Heap& heap) const { return literal(heap, fallback); }

Schema::Schema(std::string_view text) : name(op_of(text)) {
  const std::size_t open = text.find('(');
  if (open > name.size()) overload = text.substr(name.size() + 1, open - name.size() - 1);
  bool is_keyword = false;
  for (std::string_view rest = text.substr(open + 1, text.size() - open - 2); !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(", "));
    rest.remove_prefix(std::min(word.size() + 2, rest.size()));
    is_keyword |= word == "*";
    if (word == "*") continue;
    const std::size_t space = word.find(' ');
    const std::size_t equals = std::min(word.find('='), word.size());
    parameters.push_back({word.substr(0, space), word.substr(space + 1, equals - space - 1),
                          word.substr(std::min(equals + 1, word.size())), is_keyword});
  }
}

std::optional<std::vector<const IValue*>> Schema::bind(const Arguments& arguments) const {
  std::vector<const IValue*> values(parameters.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto& [keyword, value] = arguments[i];
    const std::size_t position =
        keyword.empty() ? i : std::ranges::find(parameters, keyword, &Parameter::name) - parameters.begin();
    if (position >= parameters.size() || values[position] || (keyword.empty() && parameters[position].is_keyword))
      return std::nullopt;
    values[position] = &value;
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!values[i] && parameters[i].fallback.empty()) return std::nullopt;
  }
  return values;
}

std::vector<Schema> schemas_of(std::string_view op) {
  return map(std::ranges::equal_range(all_schemas, op, {}, op_of), [](std::string_view text) { return Schema(text); });
}

const Schema* match_overload(std::span<const Schema> overloads, const Arguments& arguments) {
  for (const bool converts : {false, true}) {
    for (const Schema& schema : overloads) {
      // A dtype is an int to TorchScript, which therefore never means this overload.
      const auto values =
          schema.name == "aten::view" && schema.overload == "dtype" ? std::nullopt : schema.bind(arguments);
      const auto is_fit = [&](int64_t i) {
        return !(*values)[i] || fits(schema.parameters[i].type, *(*values)[i], converts);
      };
      if (values && std::ranges::all_of(iota(0, std::ssize(*values)), is_fit)) return &schema;
    }
  }
  return nullptr;
}

}  // namespace graphmill::from_pytorch
