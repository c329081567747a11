// Sizes, loop counters and what follows from them stay Python numbers.

#include "backends/python/emitter.h"
#include "ops/arithmetic.h"
#include "ops/layout.h"
#include "ops/list.h"
#include "ops/logic.h"
#include "ops/math.h"
#include "ops/shaping.h"

namespace graphmill::python {
namespace {

/// A longer formula for a size is harder to read than `x.shape[2]`.
constexpr std::size_t longest_formula = 20;

/// What an element-wise op does to Python's integers and truth values.
const char* pattern_for(const Op& op) {
  const std::unordered_map<const OpDef*, const char*> patterns{
      {&ops::add, "{} + {}"},           {&ops::sub, "{} - {}"},
      {&ops::mul, "{} * {}"},           {&ops::floor_div, "{} // {}"},
      {&ops::mod, "{} % {}"},           {&ops::neg, "-{}"},
      {&ops::maximum, "max({}, {})"},   {&ops::minimum, "min({}, {})"},
      {&ops::equal, "{} == {}"},        {&ops::not_equal, "{} != {}"},
      {&ops::less, "{} < {}"},          {&ops::less_equal, "{} <= {}"},
      {&ops::greater, "{} > {}"},       {&ops::greater_equal, "{} >= {}"},
      {&ops::logical_and, "{} and {}"}, {&ops::logical_or, "{} or {}"}};
  if (op.is(ops::cast) && op.dtype() == DType::Int64 && op.result().dtype() == DType::Bool) return "{} != 0";
  return patterns.contains(&op.def()) ? patterns.at(&op.def()) : nullptr;
}

bool fits_numbers(const Value& value) {
  constexpr int64_t most_numbers = 32;
  const Type& type = value.type();
  return (type.holds(DType::Int64) || type.holds(DType::Bool)) && type.is_fixed() &&
         element_count(fixed(type.shape())) <= most_numbers;
}

/// Tells a size from every other. For a lone atom it is the atom's own text.
std::string size_key(const Dim& size) {
  const auto term_key = [](const Dim::Term& term) {
    const Texts factors = map(term.factors, [](const auto& atom) { return atom->text; });
    return term.coefficient == 1 && factors.size() == 1 ? factors[0] : fmt::format("{}{}", term.coefficient, factors);
  };
  const Texts terms = map(size.terms(), term_key);
  return size.offset() == 0 && terms.size() == 1 ? terms[0] : fmt::format("{}{}", size.offset(), terms);
}

std::optional<Codes> all_of(const std::vector<std::optional<Code>>& parts) {
  if (contains(parts, std::nullopt)) return std::nullopt;
  return map(parts, [](const std::optional<Code>& part) { return part.value_or(""); });
}

}  // namespace

std::optional<Code> Emitter::spell(const Dim::Atom& atom) const {
  using Kind = Dim::Atom::Kind;
  if (const auto bound = sizes_.find(atom.text); bound != sizes_.end()) return bound->second;
  const auto operands = atom.kind == Kind::Symbol ? std::nullopt : all_of({spell(atom.a), spell(atom.b)});
  if (!operands) return std::nullopt;
  if (atom.kind == Kind::Quotient) return fill("{} // {}", *operands);
  if (atom.kind == Kind::Min) return fill("min({}, {})", *operands);
  if (atom.kind == Kind::Max || atom.bounds.min > 0) return fill("max({}, {})", *operands);
  return fill("{} if {} == 1 else {}", {(*operands)[1], (*operands)[0], (*operands)[0]});
}

std::optional<Code> Emitter::spell(const Dim& size) const {
  if (size.is_unknown()) return std::nullopt;
  if (size.is_constant()) return std::to_string(size.value());
  if (const auto bound = sizes_.find(size_key(size)); bound != sizes_.end()) return bound->second;
  Code total;
  const auto add_term = [&](int64_t coefficient, const Codes& factors) {
    Code term = std::abs(coefficient) == 1 && !factors.empty()
                    ? ""
                    : std::to_string(coefficient).substr(coefficient < 0 ? 1 : 0);
    for (const Code& factor : factors) term = term.empty() ? factor : fill("{} * {}", {term, factor});
    if (total.empty()) {
      total = coefficient < 0 ? fill("-{}", {term}) : term;
    } else {
      total = fill(coefficient < 0 ? "{} - {}" : "{} + {}", {total, term});
    }
  };
  std::vector<Dim::Term> terms = size.terms();
  std::ranges::stable_partition(terms, [](const Dim::Term& term) { return term.coefficient > 0; });
  for (const Dim::Term& term : terms) {
    const auto factors = all_of(map(term.factors, [&](const auto& atom) { return spell(*atom); }));
    if (!factors) return std::nullopt;
    add_term(term.coefficient, *factors);
  }
  if (size.offset() != 0) add_term(size.offset(), {});
  return total;
}

Code Emitter::read_size(const Value& tensor, int64_t axis) {
  const Dim& size = tensor.shape()[axis];
  const std::optional<Code> formula = spell(size);
  if (formula && formula->size() <= longest_formula) return *formula;
  const bool is_named = size.symbol() && !size.symbol()->is_local && !to_name(size.symbol()->name).empty();
  const Code code = let(fill("{}.shape[{}]", {this->tensor(tensor), std::to_string(axis)}),
                        {is_named ? to_name(size.symbol()->name) : "size", is_named, Variable::Role::Size, {}, size});
  if (!size.is_unknown()) sizes_[size_order_.emplace_back(size_key(size))] = code;
  return code;
}

std::optional<Codes> Emitter::compute_numbers(const Op& op) {
  if (op.result_count() != 1 || !fits_numbers(op.result())) return std::nullopt;
  const Value& result = op.result();
  if (op.is(ops::shape)) return map(iota(0, op.rank()), [&](int64_t axis) { return read_size(*op.operand(0), axis); });
  if (op.is(ops::list_length)) return Codes{let(fill("len({})", {tensor(*op.operand(0))}), {.hint = "count"})};
  if (result.has_symbolic_elements() && result.dtype() == DType::Int64) {
    if (auto known = all_of(map(result.elements(), [&](const Dim& size) { return spell(size); }))) return known;
  }

  const bool is_view = op.is(ops::reshape) || op.is(ops::squeeze) || op.is(ops::expand_dims) || op.is(ops::identity);
  if (is_view) return known_numbers(*op.operand(0));
  const bool joins = op.is(ops::concat) && result.rank() == 1;
  const char* pattern = product(result.shape()) == 1 ? pattern_for(op) : nullptr;
  if (!joins && !pattern) return std::nullopt;
  Codes operands;
  for (const Value* operand : op.operands()) {
    const std::optional<Codes> known = fits_numbers(*operand) ? known_numbers(*operand) : std::nullopt;
    if (!known) return std::nullopt;
    operands = joined(operands, *known);
  }
  return joins ? operands
               : Codes{let(fill(pattern, operands), {.hint = result.dtype() == DType::Bool ? "holds" : "n"})};
}

}  // namespace graphmill::python
