#pragma once

#include <functional>
#include <string>
#include <utility>

#include "support/error.h"

namespace graphmill {

/// Why a backend cannot write an op as it stands. It is empty if the backend can. A plain string is a cause alone.
struct Objection {
  Objection() = default;
  Objection(std::string cause, std::string way_out = {}, std::string target_needed = {})
      : cause(std::move(cause)), way_out(std::move(way_out)), target_needed(std::move(target_needed)) {}
  Objection(const char* cause) : cause(cause) {}

  bool empty() const { return cause.empty(); }
  /// "the cause; the way out"
  std::string text() const { return way_out.empty() ? cause : cause + "; " + way_out; }
  operator std::string() const { return text(); }
  friend bool operator==(const Objection& a, const Objection& b) { return a.text() == b.text(); }

  std::string cause;
  /// What the user can do about it. If there is nothing, a refusal suggests cutting the model.
  std::string way_out;
  /// The oldest version of the format that has the op, where a newer one would do: "iOS18", "opset 21".
  std::string target_needed;
};

inline std::string format_as(const Objection& objection) { return objection.text(); }

/// An objection that is thrown. Where nothing catches it, it is an error like any other.
class ObjectionError : public Error {
 public:
  explicit ObjectionError(const Objection& objection)
      : Error(objection.cause, objection.way_out), target_needed_(objection.target_needed) {}

  Objection objection() const { return {cause(), way_out(), target_needed_}; }

 private:
  std::string target_needed_;
};

/// Throws an objection with this cause, unless the condition holds.
template <class... Args>
void object_unless(bool condition, fmt::format_string<Args...> cause, Args&&... args) {
  if (!condition) throw ObjectionError(fmt::format(cause, std::forward<Args>(args)...));
}

/// The objection that `check` returns or throws. NotKnown is one too. Any other error passes through.
Objection catch_objection(const std::function<Objection()>& check);

/// Why `build` could not build its ops; empty if it could. Besides an objection that may be a plain Error, which is how
/// type rules, limits and `Legality::lower` say no. A failed read and wrong usage pass through.
Objection catch_rejection(const std::function<void()>& build);

}  // namespace graphmill
