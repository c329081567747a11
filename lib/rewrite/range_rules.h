#pragma once

#include <functional>

#include "rewrite/ranges.h"

namespace graphmill {

/// What each op does to the ranges of its operands.
class RangeRules {
 public:
  RangeRules();

  /// The range of a result of an op without blocks, were its type wide enough for any number.
  Range apply(const Op& op, std::size_t result, const Ranges& ranges) const;

  struct Facts;

 private:
  using Rule = std::function<Range(const Facts&)>;

  void add(std::initializer_list<std::reference_wrapper<const OpDef>> defs, const Rule& rule);
  void add_arithmetic();
  void add_functions();
  void add_reductions();
  void add_data_movement();

  std::unordered_map<const OpDef*, Rule> rules_;
};

}  // namespace graphmill
