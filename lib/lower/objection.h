#pragma once

#include <string>
#include <utility>

namespace graphmill {

/// Why a backend cannot write an op as it stands. It is empty if the backend can.
struct Objection {
  Objection() = default;
  Objection(std::string cause, std::string way_out = {}, std::string target_needed = {})
      : cause(std::move(cause)), way_out(std::move(way_out)), target_needed(std::move(target_needed)) {}
  Objection(const char* cause) : cause(cause) {}

  bool empty() const { return cause.empty(); }
  /// "the cause; the way out"
  operator std::string() const { return way_out.empty() ? cause : cause + "; " + way_out; }

  std::string cause;
  std::string way_out;
  /// The oldest version of the format that has the op, where a newer one would do: "iOS18", "opset 21".
  std::string target_needed;
};

}  // namespace graphmill
