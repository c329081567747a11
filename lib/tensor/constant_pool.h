#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tensor/constant.h"

namespace graphmill {

/// A constant's type and shape, and a few of its elements.
std::string signature_of(const Constant& constant);

/// Remembers where each constant was put, so that an equal one can go to the same place. Only constants with the same
/// signature are compared.
template <class Place>
class ConstantPool {
 public:
  /// One that does not share reads nothing, and finds no two constants equal.
  explicit ConstantPool(bool shares = true) : shares_(shares) {}

  /// The place of an equal constant, or else the one that `put` gives.
  template <class Put>
  Place intern(const Constant& constant, const Put& put) {
    constexpr std::size_t most_comparisons = 16;  // for each constant, which keeps the work linear
    if (!shares_) return put();
    auto& candidates = entries_[signature_of(constant)];
    for (const auto& [candidate, place] : candidates) {
      if (candidate == constant) return place;
    }
    return candidates.size() < most_comparisons ? candidates.emplace_back(constant, put()).second : put();
  }

 private:
  bool shares_;
  std::map<std::string, std::vector<std::pair<Constant, Place>>> entries_;
};

}  // namespace graphmill
