#include "ir/dim.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/text.h"

namespace graphmill {
namespace {

using Atom = Dim::Atom;
using Bounds = Dim::Bounds;
using Term = Dim::Term;
using Kind = Atom::Kind;

const std::string& text_of(const std::shared_ptr<const Atom>& atom) { return atom->text; }

bool same_factors(const Term& a, const Term& b) {
  return std::ranges::equal(a.factors, b.factors, {}, text_of, text_of);
}

int64_t floor_quotient(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

Bounds extremes(std::initializer_list<double> corners) {
  if (std::ranges::any_of(corners, [](double corner) { return std::isnan(corner); })) return {-HUGE_VAL, HUGE_VAL};
  return {std::min(corners), std::max(corners)};
}

int symbol_count(const std::vector<Term>& terms) {
  int count = 0;
  for (const Term& term : terms) {
    for (const auto& atom : term.factors) {
      count += atom->kind == Kind::Symbol ? 1 : 1 + symbol_count(atom->a.terms()) + symbol_count(atom->b.terms());
    }
  }
  return count;
}

/// The terms with the offset as one more, which has no factors.
std::vector<Term> all_terms(const Dim& dim) {
  return dim.offset() == 0 ? dim.terms() : joined(dim.terms(), {{dim.offset(), {}}});
}

std::optional<Term> divide_exactly(Term term, const Term& divisor) {
  if (divisor.coefficient <= 0 || term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const auto& factor : divisor.factors) {
    const auto found = std::ranges::find(term.factors, factor->text, text_of);
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

Atom quotient(const Dim& a, const Dim& b) {
  const auto [low, high] = a.bounds();
  const Bounds divisor{std::max(b.bounds().min, 1.0), std::max(b.bounds().max, 1.0)};
  const Bounds exact = extremes({low / divisor.min, low / divisor.max, high / divisor.min, high / divisor.max});
  const auto grouped = [](const Dim& dim) {
    return dim.is_constant() || dim.symbol() ? format_as(dim) : fmt::format("({})", dim);
  };
  return {Kind::Quotient,
          fmt::format("({} / {})", grouped(a), grouped(b)),
          {std::floor(exact.min), std::floor(exact.max)},
          {},
          a,
          b};
}

Atom commutative(Kind kind, std::string_view name, const Dim& a, const Dim& b, Bounds bounds) {
  const auto [first, second] = std::minmax({format_as(a), format_as(b)});
  return {kind, fmt::format("{}({}, {})", name, first, second), bounds, {}, a, b};
}

/// Whether `atom` is a `kind` of `dim` and something else, so that adding `dim` again changes nothing.
bool absorbs(const Atom* atom, Kind kind, const Dim& dim) {
  return atom && atom->kind == kind && (atom->a == dim || atom->b == dim);
}

}  // namespace

Dim::Dim(Symbol symbol) : offset_(symbol.min) {
  if (symbol.min == symbol.max) return;
  std::string text = symbol.is_local || is_identifier(symbol.name) ? symbol.name : quote(symbol.name);
  const Bounds bounds{static_cast<double>(symbol.min), static_cast<double>(symbol.max)};
  *this = of({Kind::Symbol, std::move(text), bounds, std::move(symbol), {}, {}});
}

Dim Dim::unknown() {
  Dim dim;
  dim.terms_ = std::make_shared<const std::vector<Term>>();
  return dim;
}

Dim Dim::of(Atom atom) {
  if (atom.a.is_unknown() || atom.b.is_unknown()) return unknown();
  if (atom.bounds.min == atom.bounds.max && std::abs(atom.bounds.min) < 0x1p53) {
    return static_cast<int64_t>(atom.bounds.min);
  }
  return sum(0, {{1, {std::make_shared<const Atom>(std::move(atom))}}});
}

Dim Dim::sum(int64_t offset, std::vector<Term> terms) {
  constexpr int most_symbols = 16;
  for (Term& term : terms) std::ranges::sort(term.factors, {}, text_of);
  std::ranges::sort(terms, [](const Term& a, const Term& b) {
    return std::ranges::lexicographical_compare(a.factors, b.factors, {}, text_of, text_of);
  });
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (!term.factors.empty() && (merged.empty() || !same_factors(merged.back(), term))) {
      merged.push_back(std::move(term));
      continue;
    }
    int64_t& total = term.factors.empty() ? offset : merged.back().coefficient;
    if (__builtin_add_overflow(total, term.coefficient, &total)) return unknown();
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (symbol_count(merged) > most_symbols) return unknown();
  Dim dim(offset);
  if (!merged.empty()) dim.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  return dim;
}

const std::vector<Term>& Dim::terms() const {
  static const std::vector<Term> none;
  return terms_ ? *terms_ : none;
}

const Atom* Dim::atom() const {
  const bool bare =
      offset_ == 0 && terms().size() == 1 && terms()[0].coefficient == 1 && terms()[0].factors.size() == 1;
  return bare ? terms()[0].factors[0].get() : nullptr;
}

const Symbol* Dim::symbol() const { return atom() && atom()->kind == Kind::Symbol ? &atom()->symbol : nullptr; }

int64_t Dim::value() const {
  if (is_constant()) return offset_;
  if (!is_global()) throw NotKnown("needs a fixed size where it has one that is computed at run time");
  throw NotKnown(fmt::format("needs a fixed size where it has {}", *this), "fix it with --dim or --input");
}

Bounds Dim::bounds() const {
  if (is_unknown()) return {-HUGE_VAL, HUGE_VAL};
  Bounds total{static_cast<double>(offset_), static_cast<double>(offset_)};
  for (const Term& term : terms()) {
    Bounds part{static_cast<double>(term.coefficient), static_cast<double>(term.coefficient)};
    for (const auto& atom : term.factors) {
      const auto [low, high] = atom->bounds;
      part = extremes({part.min * low, part.min * high, part.max * low, part.max * high});
    }
    total = extremes({total.min + part.min, total.max + part.max});
  }
  return total;
}

bool Dim::is_global() const {
  return !is_unknown() && std::ranges::all_of(terms(), [](const Term& term) {
    return std::ranges::all_of(term.factors, [](const auto& atom) {
      return !atom->symbol.is_local && atom->a.is_global() && atom->b.is_global();
    });
  });
}

Dim Dim::substitute(const std::function<Dim(const Symbol&)>& value_of) const {
  if (is_unknown()) return *this;
  const auto evaluate = [&](const Atom& atom) {
    const Dim a = atom.a.substitute(value_of);
    const Dim b = atom.b.substitute(value_of);
    switch (atom.kind) {
      case Kind::Symbol: return value_of(atom.symbol);
      case Kind::Quotient: return a / b;
      case Kind::Min: return min(a, b);
      case Kind::Max: return max(a, b);
      default: return broadcast(a, b);
    }
  };
  Dim total = offset_;
  for (const Term& term : terms()) {
    Dim part = term.coefficient;
    for (const auto& atom : term.factors) part = part * evaluate(*atom);
    total = total + part;
  }
  return total;
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.offset_ != b.offset_ || a.is_unknown() || b.is_unknown()) return false;
  return a.terms_ == b.terms_ || std::ranges::equal(a.terms(), b.terms(), [](const Term& x, const Term& y) {
           return x.coefficient == y.coefficient && same_factors(x, y);
         });
}

Dim operator+(const Dim& a, const Dim& b) {
  Dim result = a.is_constant() ? b : a;
  if (a.is_unknown() || b.is_unknown() || __builtin_add_overflow(a.offset_, b.offset_, &result.offset_)) {
    return Dim::unknown();
  }
  return a.is_constant() || b.is_constant() ? result : Dim::sum(result.offset_, joined(a.terms(), b.terms()));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  int64_t product = 0;
  if (a.is_constant() && b.is_constant() && !__builtin_mul_overflow(a.offset_, b.offset_, &product)) return product;
  std::vector<Term> terms;
  for (const Term& x : all_terms(a)) {
    for (const Term& y : all_terms(b)) {
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &product)) return Dim::unknown();
      terms.push_back({product, joined(x.factors, y.factors)});
    }
  }
  return Dim::sum(0, std::move(terms));
}

Dim Dim::divided_by_constant(int64_t divisor) const {
  if (is_constant()) return floor_quotient(offset_, divisor);
  std::vector<Term> whole;
  std::vector<Term> rest;
  for (const Term& term : terms()) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, term.factors});
    } else {
      rest.push_back(term);
    }
  }
  Dim outside = sum(floor_quotient(offset_, divisor), whole);
  const int64_t remainder = (offset_ % divisor + divisor) % divisor;
  if (rest.empty()) return outside;

  // (x / m + r) / n is (x + r * m) / (m * n), which keeps a stack of strided layers short.
  const Dim varying = sum(0, rest);
  if (const Atom* inner = varying.atom(); inner && inner->kind == Kind::Quotient && inner->b.is_constant()) {
    return outside + (inner->a + inner->b * remainder) / (inner->b * divisor);
  }
  int64_t common = divisor;
  for (const Term& term : rest) common = std::gcd(common, term.coefficient);
  for (Term& term : rest) term.coefficient /= common;
  return outside + of(quotient(sum(remainder / common, rest), divisor / common));
}

Dim operator/(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown() || b == 0) return Dim::unknown();
  if (b.is_constant()) return b.offset_ > 0 ? a.divided_by_constant(b.offset_) : -a / -b;
  if (b.bounds().min < 0 && b.terms()[0].coefficient < 0) return Dim::unknown();
  // Guess the quotient from the divisor's first term, and keep the guess if it multiplies back.
  std::vector<Term> guess;
  for (const Term& term : all_terms(a)) {
    if (auto part = divide_exactly(term, b.terms()[0])) guess.push_back(std::move(*part));
  }
  if (Dim exact = Dim::sum(0, guess); exact * b == a) return exact;
  return b.bounds().min < 0 ? Dim::unknown() : Dim::of(quotient(a, b));
}

Dim min(const Dim& a, const Dim& b) {
  if (surely_at_most(a, b) || absorbs(a.atom(), Kind::Min, b)) return a;
  if (surely_at_most(b, a) || absorbs(b.atom(), Kind::Min, a)) return b;
  const Bounds bounds{std::min(a.bounds().min, b.bounds().min), std::min(a.bounds().max, b.bounds().max)};
  return Dim::of(commutative(Kind::Min, "min", a, b, bounds));
}

Dim max(const Dim& a, const Dim& b) {
  if (surely_at_most(b, a) || absorbs(a.atom(), Kind::Max, b)) return a;
  if (surely_at_most(a, b) || absorbs(b.atom(), Kind::Max, a)) return b;
  const Bounds bounds{std::max(a.bounds().min, b.bounds().min), std::max(a.bounds().max, b.bounds().max)};
  return Dim::of(commutative(Kind::Max, "max", a, b, bounds));
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1 || absorbs(a.atom(), Kind::Broadcast, b)) return a;
  if (a == 1 || absorbs(b.atom(), Kind::Broadcast, a)) return b;
  const bool a_stays = surely_differ(a, 1);
  const bool b_stays = surely_differ(b, 1);
  require(!a_stays || !b_stays || !surely_differ(a, b), "the sizes {} and {} do not broadcast", a, b);
  if (a_stays && !(b_stays && b.is_constant())) return a;
  if (b_stays) return b;
  // min(n, k) meets n only where it is n, since k is not 1.
  if (absorbs(b.atom(), Kind::Min, a) && (surely_at_most(2, b.atom()->a) || surely_at_most(2, b.atom()->b))) return a;
  if (absorbs(a.atom(), Kind::Min, b) && (surely_at_most(2, a.atom()->a) || surely_at_most(2, a.atom()->b))) return b;
  const Bounds bounds{std::min(a.bounds().min, b.bounds().min), std::max(a.bounds().max, b.bounds().max)};
  return Dim::of(commutative(Kind::Broadcast, "broadcast", a, b, bounds));
}

bool surely_at_most(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.offset() <= b.offset();
  if (a.is_unknown() || b.is_unknown()) return false;
  return a.bounds().max <= b.bounds().min || (b - a).bounds().min >= 0;
}

bool surely_differ(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.offset() != b.offset();
  const Bounds gap = (a - b).bounds();
  return gap.min > 0 || gap.max < 0;
}

std::string format_as(const Dim& dim) {
  if (dim.is_unknown()) return "?";
  if (dim.is_constant()) return std::to_string(dim.offset());
  std::string text;
  for (const Term& term : all_terms(dim)) {
    std::string coefficient = std::to_string(term.coefficient);
    if (term.coefficient < 0) coefficient.erase(0, 1);
    text += term.coefficient < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ");
    std::vector<std::string> parts = map(term.factors, text_of);
    if (coefficient != "1" || parts.empty()) parts.insert(parts.begin(), coefficient);
    text += fmt::format("{}", fmt::join(parts, "*"));
  }
  return text;
}

}  // namespace graphmill
