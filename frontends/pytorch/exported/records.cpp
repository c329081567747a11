#include "frontends/pytorch/exported/records.h"

#include "eval/sizes.h"
#include "frontends/pytorch/values/ivalue.h"
#include "support/text.h"

namespace graphmill::from_pytorch {
namespace {

std::optional<int64_t> example_size(const JsonNode& size) {
  const JsonNode given = alternative(size);
  if (given.key() == "as_int") return given.integer();
  const std::optional<JsonNode> hint = given.find("hint");
  return hint ? std::optional(alternative(*hint).integer()) : std::nullopt;
}

/// The text between `open` and the next `close`, where that is in `text`.
std::optional<std::string_view> between(std::string_view text, std::string_view open, char close) {
  const std::size_t start = text.find(open);
  if (start == std::string_view::npos) return std::nullopt;
  text.remove_prefix(start + open.size());
  return text.substr(0, text.find(close));
}

}  // namespace

JsonNode alternative(const JsonNode& one_of) {
  // Old releases spell out the other alternatives as null.
  for (const JsonNode& member : one_of.members()) {
    if (!member.is_null()) return member;
  }
  one_of.fail("it is empty");
}

int64_t script_dtype_number(const JsonNode& scalar_type) {
  constexpr int64_t bfloat16 = 13;
  static const std::map<int64_t, int64_t> others{{bfloat16, 15}, {28, 27}, {29, 24}, {30, 23},
                                                 {31, 26},       {32, 25}, {34, 28}, {35, 29}};
  const int64_t number = scalar_type.integer();
  if (number > 0 && number < bfloat16) return number - 1;
  if (!others.contains(number)) scalar_type.fail("the element type {} is not supported", number);
  return others.at(number);
}

DType recorded_dtype(const JsonNode& meta) { return dtype_numbered(script_dtype_number(meta["dtype"])); }

Shape recorded_sizes(const JsonNode& list) {
  return map(list.items(), [](const JsonNode& size) {
    const JsonNode given = alternative(size);
    return given.key() == "as_int" ? Dim(given.integer()) : Dim::unknown();
  });
}

FlexibleSizes::FlexibleSizes(const JsonNode& program) {
  for (const JsonNode& range : program["range_constraints"].members()) ranges_.emplace(range.key(), range);
}

/// The size of an input is a symbol, or a * symbol + b. The graph computes all other sizes from those of the inputs.
Symbol FlexibleSizes::symbol_for(const std::string& formula, const std::string& name) {
  const auto number_after = [&](std::string_view open, int64_t fallback) {
    return std::clamp(parse_integer(between(formula, open, ')').value_or("")).value_or(fallback), -largest_dim,
                      largest_dim);
  };
  const int64_t factor = number_after("Mul(Integer(", 1);
  const int64_t offset = number_after("), Integer(", 0);
  Symbol symbol{.name = name, .min = 1};
  if (const auto range = ranges_.find(std::string(between(formula, "Symbol('", '\'').value_or(formula)));
      range != ranges_.end()) {
    const auto size = [&](const JsonNode& bound) {
      return static_cast<int64_t>(
          std::clamp<double>(bound.real() * static_cast<double>(factor) + static_cast<double>(offset), 0, largest_dim));
    };
    // PyTorch's own least size, 2, is one that it does not hold inputs to.
    const std::optional<JsonNode> least = range->second.find("min_val");
    symbol.min = least && least->real() != 2 ? size(*least) : std::clamp<int64_t>(factor + offset, 1, largest_dim);
    if (const std::optional<JsonNode> most = range->second.find("max_val"))
      symbol.max = std::max(size(*most), symbol.min);
  }
  if (factor != 1)
    warnings.push_back(
        fmt::format("the model was exported only for sizes of {} that are {} * k + {}", quote(name), factor, offset));
  return symbol;
}

Type FlexibleSizes::declare(const std::string& input, const JsonNode& meta) {
  Shape shape;
  for (const JsonNode& size : meta["sizes"].items()) {
    const JsonNode given = alternative(size);
    if (given.key() == "as_int") {
      if (given.integer() < 0) given.fail("a size is negative");
      shape.emplace_back(given.integer());
      continue;
    }
    const std::string& formula = given["expr_str"].string();
    if (!by_formula_.contains(formula))
      by_formula_[formula] = symbol_for(formula, fmt::format("{}_dim{}", input, shape.size()));
    shape.emplace_back(by_formula_.at(formula));
  }
  return {recorded_dtype(meta), shape};
}

void FlexibleSizes::bind(const Type& input, const JsonNode& meta) {
  for (int64_t axis = 0; const JsonNode& size : meta["sizes"].items()) {
    const Dim& ours = input.dim(axis++);
    const std::optional<int64_t> example = example_size(size);
    allows_example_ &= example && (ours.symbol() ? allows(*ours.symbol(), *example) : ours == *example);
    if (example && ours.symbol()) example_[ours.symbol()->name] = *example;
  }
}

void FlexibleSizes::check(const Type& type, const JsonNode& meta) const {
  const auto in_example = [&](const Symbol& symbol) {
    return example_.contains(symbol.name) ? Dim(example_.at(symbol.name)) : Dim::unknown();
  };
  const Type recorded(recorded_dtype(meta), map(meta["sizes"].items(), [&](const JsonNode& size) {
                        const std::optional<int64_t> example = example_size(size);
                        return example && (allows_example_ || alternative(size).key() == "as_int") ? Dim(*example)
                                                                                                   : Dim::unknown();
                      }));
  const Type ours =
      allows_example_ ? type.map_dims([&](const Dim& size) { return size.substitute(in_example); }) : type;
  require(may_equal(ours, recorded),
          "graphmill makes its result {}, but PyTorch recorded {}; export the model after run_decompositions(), which "
          "spells the op otherwise",
          ours, recorded);
}

}  // namespace graphmill::from_pytorch
