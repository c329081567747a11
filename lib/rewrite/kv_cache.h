#pragma once

#include <optional>
#include <set>

#include "ir/program.h"

namespace graphmill {

/// The metadata entry that says how many positions the states of a converted cache hold.
inline const std::string kv_cache_key = "graphmill.kv_cache";

/// How a decoder passes its keys and values from one call to the next. Sizes are given by the names of their symbols.
struct KvCache {
  /// Whether a size depends on the number of cached positions.
  bool grows(const Dim& size) const;

  std::vector<State> growing;    // inputs that return as outputs with this call's positions appended
  std::vector<State> fixed;      // the keys and values of cross-attention, which only the first call computes
  Dim length;                    // the positions that a call adds
  std::set<std::string> pasts;   // the positions before the call; an exporter may give each input its own symbol
  std::set<std::string> totals;  // the positions after it, which is the width of a mask
  Texts masks;                   // the inputs of that width

  // A merged decoder is a `cond`: it uses the cache if this input is true, and else makes the first call.
  const Op* branches = nullptr;
  std::string uses_cache;

  // Guesses, for making up inputs and for sample code. Each may be empty.
  std::string tokens;
  std::string positions;
};

/// Goes by the graph and not by names. Nothing if no input returns grown by a concat.
std::optional<KvCache> find_kv_cache(const Program& program);

/// Whether a size depends on one of these symbols.
bool mentions(const Dim& size, const std::set<std::string>& symbols);

}  // namespace graphmill
