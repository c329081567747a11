#include "import/input_shapes.h"

#include "support/text.h"

namespace graphmill {
namespace {

int64_t parse_size(std::string_view text) {
  const auto size = parse_integer(trim(text));
  if (!size || *size < 0 || *size >= largest_dim)
    fail_usage("{} is not a size; write 8, a range 1..512, or a list", quote(text));
  return *size;
}

Symbol parse_sizes(std::string_view text, char separator) {
  if (const std::size_t dots = text.find(".."); dots != std::string_view::npos) {
    Symbol range{.min = parse_size(text.substr(0, dots)), .max = parse_size(text.substr(dots + 2))};
    if (range.min > range.max) fail_usage("the range {} is empty", quote(text));
    return range;
  }
  const Ints sizes = map(split_text(text, separator), parse_size);
  return {.min = std::ranges::min(sizes), .max = std::ranges::max(sizes), .sizes = sizes};
}

/// A name may hold any character, so the last `=` divides.
template <class Parse>
auto parse_flags(std::string_view flag, const Texts& words, const Parse& parse) {
  std::map<std::string, decltype(parse(""))> parsed;
  for (const std::string& word : words) {
    at(fmt::format("{} {}", flag, printable(word)), [&] {
      const std::size_t equals = word.rfind('=');
      if (equals == std::string::npos) fail_usage("expected NAME=SIZES");
      if (!parsed.emplace(word.substr(0, equals), parse(std::string_view(word).substr(equals + 1))).second)
        fail_usage("it is given twice");
    });
  }
  return parsed;
}

bool allow_the_same(const Symbol& a, const Symbol& b) {
  return a.min == b.min && a.max == b.max && (a.min == a.max || a.sizes == b.sizes);
}

}  // namespace

InputShapes::InputShapes(const Texts& dims, const Texts& inputs)
    : dims_(parse_flags("--dim", dims, [](std::string_view text) { return parse_sizes(text, ','); })),
      inputs_(parse_flags("--input", inputs, [](std::string_view text) {
        return text.empty() ? std::vector<Symbol>()
                            : map(split_text(text, ','), [](std::string_view axis) { return parse_sizes(axis, '|'); });
      })) {}

Value& InputShapes::add_input(Program& program, const std::string& name, const Type& declared) {
  seen_inputs_.insert(name);
  const auto asked = inputs_.find(name);
  if (!declared.is_tensor() || (!declared.has_rank() && asked == inputs_.end()))
    return program.add_input(name, declared);
  const Shape shape = declared.has_rank() ? declared.shape() : unknown_shape(std::ssize(asked->second));
  if (asked != inputs_.end() && asked->second.size() != shape.size()) {
    fail_usage("--input {} gives {}, but the input is {}", printable(name), counted(asked->second.size(), "size"),
               declared);
  }

  Shape sizes;
  for (const Dim& size : shape) {
    const std::size_t axis = sizes.size();
    const Symbol* wanted = asked == inputs_.end() ? nullptr : &asked->second[axis];
    if (size.is_constant() && wanted && !(wanted->min == size.value() && wanted->max == size.value())) {
      fail_usage(
          "--input {}: axis {} is fixed at {} in the model, whose weights and shapes may depend on that; export it "
          "with that axis dynamic",
          printable(name), axis, size);
    }
    sizes.push_back(size.is_constant() ? size : narrowed(size, fmt::format("{}_dim{}", name, axis), wanted));
  }
  // --input on a later input also binds the earlier ones that share its dimension. They have no users yet.
  for (Value* earlier : program.inputs()) {
    earlier->set_type(earlier->type().map_dims([&](const Dim& dim) {
      return dim.symbol() && seen_dims_.contains(dim.symbol()->name) ? seen_dims_.at(dim.symbol()->name) : dim;
    }));
  }
  return program.add_input(name, {declared.dtype(), sizes});
}

Dim InputShapes::narrowed(const Dim& declared, const std::string& fallback_name, const Symbol* asked) {
  Symbol symbol = declared.symbol() ? *declared.symbol() : Symbol{fallback_name};
  if (asked && !allow_the_same(dims_.try_emplace(symbol.name, *asked).first->second, *asked)) {
    fail_usage("the flags give the dimension {} different sizes", quote(symbol.name));
  }
  if (const auto flag = dims_.find(symbol.name); flag != dims_.end()) {
    // The program may have been simplified for the sizes that it declares.
    const Symbol& wanted = flag->second;
    const auto is_listed = [&](int64_t size) { return contains(symbol.sizes, size); };
    const bool listed = symbol.sizes.empty() || (!wanted.sizes.empty() && std::ranges::all_of(wanted.sizes, is_listed));
    if (wanted.min < symbol.min || wanted.max > symbol.max || !listed) {
      fail_usage("the model limits the dimension {} to {}..{}; convert its source again for other sizes",
                 quote(symbol.name), symbol.min, symbol.max);
    }
    symbol = {symbol.name, wanted.min, wanted.max, wanted.sizes};
  }
  return seen_dims_[symbol.name] = Dim(symbol);
}

void InputShapes::check_all_used() const {
  const Texts dims = map(seen_dims_, [](const auto& entry) { return entry.first; });
  for (const auto& [name, symbol] : dims_) {
    if (!contains(dims, name)) fail_usage("--dim: {}", unknown_name("dimension", name, dims));
  }
  for (const auto& [name, shape] : inputs_) {
    if (!seen_inputs_.contains(name))
      fail_usage("--input: {}", unknown_name("input", name, Texts(seen_inputs_.begin(), seen_inputs_.end())));
  }
}

}  // namespace graphmill
