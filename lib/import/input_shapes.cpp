#include "import/input_shapes.h"

#include "eval/sizes.h"
#include "support/text.h"

namespace graphmill {
namespace {

int64_t parse_size(std::string_view text) {
  const auto size = parse_integer(trim(text));
  if (!size || *size < 0 || *size >= largest_dim)
    fail_usage("{} is not a size; write 8, a range 1..512, or a list", quote(text));
  return *size;
}

Symbol parse_allowed(std::string_view text, char separator) {
  if (const std::size_t dots = text.find(".."); dots != std::string_view::npos) {
    Symbol range{.min = parse_size(text.substr(0, dots)), .max = parse_size(text.substr(dots + 2))};
    if (range.min > range.max) fail_usage("the range {} is empty", quote(text));
    return range;
  }
  const Ints sizes = map(split_text(text, separator), parse_size);
  return {.min = std::ranges::min(sizes), .max = std::ranges::max(sizes), .sizes = sizes};
}

Symbol parse_sizes(std::string_view text, char separator) {
  const std::size_t at_sign = text.find('@');
  Symbol symbol = parse_allowed(text.substr(0, at_sign), separator);
  if (at_sign == std::string_view::npos) return symbol;
  symbol.usual = parse_size(text.substr(at_sign + 1));
  if (!allows(symbol, *symbol.usual)) fail_usage("the default, {}, is not among the sizes", *symbol.usual);
  return symbol;
}

/// A name may hold any character, so the last `=` divides.
void parse_flags(std::string_view flag, const Texts& words,
                 const std::function<void(const std::string& name, std::string_view sizes)>& parse) {
  for (const std::string& word : words) {
    at(fmt::format("{} {}", flag, printable(word)), [&] {
      const std::size_t equals = word.rfind('=');
      if (equals == std::string::npos) fail_usage("expected NAME=SIZES");
      parse(word.substr(0, equals), std::string_view(word).substr(equals + 1));
    });
  }
}

std::map<std::string, Symbol> parse_dims(const Texts& words) {
  std::map<std::string, Symbol> dims;
  parse_flags("--dim", words, [&](const std::string& name, std::string_view text) {
    if (!dims.emplace(name, parse_sizes(text, ',')).second) fail_usage("it is given twice");
  });
  return dims;
}

std::vector<Symbol> parse_shape(std::string_view text) {
  text = text.substr(0, text.find(':'));
  if (text.empty()) return {};
  return map(split_text(text, ','), [](std::string_view axis) { return parse_sizes(axis, '|'); });
}

std::optional<DType> parse_suffix(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string_view name = trim(text.substr(colon + 1));
  const std::optional<DType> dtype = find_dtype(name);
  if (!dtype) fail_usage("{} is not an element type; write one such as float32, int64 or bool", quote(name));
  return dtype;
}

Ints exact_sizes(const std::vector<Symbol>& shape) {
  return map(shape, [](const Symbol& size) {
    if (size.min != size.max) fail_usage("it is given twice, which lists exact shapes; give each axis one size");
    return size.min;
  });
}

/// For each axis, the list of the sizes that it has in these shapes.
std::vector<Symbol> spanning(const std::vector<Ints>& shapes) {
  std::vector<Symbol> axes =
      map(shapes[0], [](int64_t size) { return Symbol{.min = size, .max = size, .usual = size}; });
  for (const Ints& shape : shapes) {
    if (shape.size() != axes.size()) fail_usage("it is given twice, with different ranks");
    for (std::size_t i = 0; Symbol& axis : axes) {
      const int64_t size = shape[i++];
      if (!contains(axis.sizes, size)) axis.sizes.push_back(size);
      axis.min = std::min(axis.min, size);
      axis.max = std::max(axis.max, size);
    }
  }
  return axes;
}

bool allow_the_same(const Symbol& a, const Symbol& b) {
  return a.min == b.min && a.max == b.max && (a.min == a.max || a.sizes == b.sizes);
}

/// The program may have been simplified for the sizes that it declares.
Symbol narrowed(const Symbol& declared, Symbol wanted) {
  const auto is_listed = [&](int64_t size) { return contains(declared.sizes, size); };
  const bool listed = declared.sizes.empty() || (!wanted.sizes.empty() && std::ranges::all_of(wanted.sizes, is_listed));
  if (wanted.min < declared.min || wanted.max > declared.max || !listed) {
    fail_usage("the model limits the dimension {} to {}..{}; convert its source again for other sizes",
               quote(declared.name), declared.min, declared.max);
  }
  wanted.name = declared.name;
  return wanted;
}

const Symbol* find(const std::map<std::string, Symbol>& symbols, const std::string& name) {
  return symbols.contains(name) ? &symbols.at(name) : nullptr;
}

}  // namespace

InputShapes::InputShapes(const Texts& dims, const Texts& inputs, const Texts& fed)
    : dims_(parse_dims(dims)), fed_(fed.begin(), fed.end()) {
  parse_flags("--input", inputs, [&](const std::string& name, std::string_view text) {
    if (const std::optional<DType> dtype = parse_suffix(text)) dtypes_[name] = dtype;
    const std::vector<Symbol> shape = parse_shape(text);
    if (inputs_.emplace(name, shape).second) return;
    std::vector<Ints>& listed = listed_shapes_[name];
    if (listed.empty()) listed.push_back(exact_sizes(inputs_.at(name)));
    listed.push_back(exact_sizes(shape));
    inputs_.at(name) = spanning(listed);
  });
  for (const auto& [name, shapes] : listed_shapes_) {
    const auto& [first, others] = *listed_shapes_.begin();
    if (shapes.size() != others.size()) {
      fail_usage("--input lists {} shapes for {} and {} for {}; they pair up in order, so list as many for each",
                 others.size(), quote(first), shapes.size(), quote(name));
    }
  }
}

void InputShapes::add_default_dims(const Texts& dims) {
  for (const auto& [name, sizes] : parse_dims(dims)) {
    if (dims_.emplace(name, sizes).second) default_dims_.insert(name);
  }
}

std::optional<DType> InputShapes::dtype_of(const std::string& input) const {
  return dtypes_.contains(input) ? dtypes_.at(input) : std::nullopt;
}

void InputShapes::take_names_as_hints(const Types& declared) {
  are_names_hints_ = true;
  for (const Type& type : declared) {
    std::set<std::string> names;
    for (const Dim& size : type.has_rank() ? type.shape() : Shape()) {
      if (size.symbol() && !names.insert(size.symbol()->name).second) repeated_names_.insert(size.symbol()->name);
    }
  }
}

Value& InputShapes::add_input(Program& program, const std::string& name, const Type& declared) {
  seen_inputs_.insert(name);
  const auto asked = inputs_.find(name);
  if (const std::optional<DType> dtype = dtype_of(name); dtype && !declared.holds(*dtype))
    fail_usage("--input {} gives the type {}, but the model's input is {}", printable(name), *dtype, declared);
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
    sizes.push_back(size.is_constant() ? size : size_of_axis(size, fmt::format("{}_dim{}", name, axis), wanted));
  }
  if (asked != inputs_.end()) rebind(program);
  Value& input = program.add_input(name, {declared.dtype(), sizes});
  if (listed_shapes_.contains(name)) list_sizes(program, input);
  return input;
}

void InputShapes::list_sizes(Program& program, const Value& input) const {
  const std::vector<Ints>& shapes = listed_shapes_.at(input.name);
  program.listed_sizes.resize(shapes.size());
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    for (std::size_t axis = 0; const int64_t size : shapes[i]) {
      const Symbol* symbol = input.shape()[axis++].symbol();
      if (symbol && program.listed_sizes[i].try_emplace(symbol->name, size).first->second != size)
        fail_usage("the flags give the dimension {} different sizes", quote(symbol->name));
    }
  }
}

/// --input on a later input also binds the earlier ones that share its dimension. They have no users yet.
void InputShapes::rebind(const Program& program) const {
  for (Value* earlier : program.inputs()) {
    earlier->set_type(earlier->type().map_dims([&](const Dim& dim) {
      return dim.symbol() && seen_dims_.contains(dim.symbol()->name) ? seen_dims_.at(dim.symbol()->name) : dim;
    }));
  }
}

bool InputShapes::is_parted(const std::string& name, const Symbol* asked) const {
  if (repeated_names_.contains(name)) return true;
  if (!are_names_hints_ || !asked) return false;
  if (dims_.contains(name)) return !allow_the_same(dims_.at(name), *asked);
  // Equal lists pair up by position, but two ranges that are each spelled out are two ranges.
  return bound_by_inputs_.contains(name) &&
         (asked->sizes.empty() || !allow_the_same(bound_by_inputs_.at(name), *asked));
}

Dim InputShapes::size_of_axis(const Dim& declared, const std::string& own_name, const Symbol* asked) {
  Symbol symbol = declared.symbol() ? *declared.symbol() : Symbol{own_name};
  const Symbol* wanted = find(dims_, symbol.name);
  const bool stands_alone = is_parted(symbol.name, asked);
  if (asked) bound_by_inputs_.try_emplace(symbol.name, *asked);
  if (!asked || !stands_alone) seen_names_.insert(symbol.name);
  if (stands_alone) {
    seen_names_.insert(symbol.name = own_name);
    wanted = asked ? asked : dims_.contains(own_name) ? &dims_.at(own_name) : wanted;
  } else {
    if (!wanted) wanted = find(bound_by_inputs_, symbol.name);
    if (asked && !allow_the_same(*wanted, *asked))
      fail_usage("the flags give the dimension {} different sizes", quote(symbol.name));
  }
  return seen_dims_[symbol.name] = Dim(wanted ? narrowed(symbol, *wanted) : symbol);
}

void InputShapes::check_all_used() const {
  for (const auto& [name, symbol] : dims_) {
    if (seen_names_.contains(name) || default_dims_.contains(name)) continue;
    if (bound_by_inputs_.contains(name)) fail_usage("the flags give the dimension {} different sizes", quote(name));
    fail_usage("--dim: {}", unknown_name("dimension", name, Texts(seen_names_.begin(), seen_names_.end())));
  }
  for (const auto& [name, shape] : inputs_) {
    if (!seen_inputs_.contains(name))
      fail_usage("--input: {}", unknown_name("input", name, Texts(seen_inputs_.begin(), seen_inputs_.end())));
  }
}

}  // namespace graphmill
