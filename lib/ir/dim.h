#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "support/error.h"
#include "support/lists.h"

namespace graphmill {

/// Thrown by asking for a type, a rank, a size or a value that is settled only at run time. A type rule that lets it
/// pass gives a vaguer type; anywhere else it is the reason for a refusal.
class NotKnown : public Error {
 public:
  using Error::Error;
};

/// No tensor is longer than this along an axis whose size is symbolic.
inline constexpr int64_t largest_dim = INT32_MAX;

/// A size that is chosen at run time.
struct Symbol {
  std::string name;
  int64_t min = 0;
  int64_t max = largest_dim;
  Ints sizes;                    // if not empty, the only ones allowed
  bool is_local = false;         // made up for a value inside the graph; the others are dimensions of inputs
  std::optional<int64_t> usual;  // the size to optimise for, where a format has such a default

  bool is_bounded() const { return max < largest_dim; }
};

/// An integer, or a small polynomial over symbols and their quotients and extremes. One that would grow long is
/// unknown, and so is anything computed from an unknown.
class Dim {
 public:
  struct Atom;
  struct Term {
    int64_t coefficient;
    std::vector<std::shared_ptr<const Atom>> factors;
  };
  struct Bounds {
    double min;
    double max;
  };

  Dim(int64_t constant = 0) : offset_(constant) {}
  explicit Dim(Symbol symbol);
  static Dim unknown();

  bool is_unknown() const { return terms_ && terms_->empty(); }
  bool is_constant() const { return !terms_; }
  /// Throws NotKnown unless it is constant.
  int64_t value() const;
  /// The symbol, if it is nothing more.
  const Symbol* symbol() const;
  Bounds bounds() const;
  /// Whether it follows from the inputs' dimensions alone, and so means the same everywhere in a program.
  bool is_global() const;

  /// The expression is `offset()` plus the sum of `terms()`.
  int64_t offset() const { return offset_; }
  const std::vector<Term>& terms() const;
  Dim substitute(const std::function<Dim(const Symbol&)>& value_of) const;

  /// Whether the two are sure to be equal. Like NaN, an unknown equals nothing.
  friend bool operator==(const Dim& a, const Dim& b);
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  /// Rounds down.
  friend Dim operator/(const Dim& a, const Dim& b);
  friend Dim min(const Dim& a, const Dim& b);
  friend Dim max(const Dim& a, const Dim& b);
  friend Dim broadcast(const Dim& a, const Dim& b);

 private:
  static Dim of(Atom atom);
  static Dim sum(int64_t offset, std::vector<Term> terms);
  const Atom* atom() const;
  Dim divided_by_constant(int64_t divisor) const;

  int64_t offset_;
  std::shared_ptr<const std::vector<Term>> terms_;  // sorted; null if constant, empty if unknown
};

struct Dim::Atom {
  enum class Kind : std::uint8_t { Symbol, Quotient, Min, Max, Broadcast };

  Kind kind;
  std::string text;  // its identity
  Bounds bounds;
  Symbol symbol;  // for Kind::Symbol; the others have the two operands
  Dim a;
  Dim b;
};

inline Dim operator-(const Dim& a) { return a * -1; }
inline Dim operator-(const Dim& a, const Dim& b) { return a + -b; }
inline Dim ceil_div(const Dim& a, const Dim& b) { return (a + b - 1) / b; }
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
/// The size of the result where two sizes meet in an element-wise op. Refuses sizes that are sure to clash.
Dim broadcast(const Dim& a, const Dim& b);

bool surely_at_most(const Dim& a, const Dim& b);
bool surely_differ(const Dim& a, const Dim& b);

std::string format_as(const Dim& dim);

/// Through `format_as` alone, fmt would put the items of a list in quotes.
struct UnquotedFormatter {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  static auto format(const auto& value, fmt::format_context& context) {
    return fmt::format_to(context.out(), "{}", format_as(value));
  }
};

}  // namespace graphmill

template <>
struct fmt::formatter<graphmill::Dim> : graphmill::UnquotedFormatter {};
