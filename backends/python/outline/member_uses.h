#pragma once

#include "backends/python/members.h"
#include "backends/python/outline/span.h"

namespace graphmill::python {

/// Which statements of a function use which members. A use of `self.block.conv` is a use of `self.block` too.
class MemberUses {
 public:
  MemberUses(const Statements& statements, const Members& members);

  /// From the member's first use to its last. An `if` and its `else` are in it together or not at all.
  const Span& span_of(int member) const { return spans_[member]; }
  /// Whether the member is used, and nothing outside it is used within its span.
  bool is_alone_in_span(int member) const { return counts_[member] > 0 && uses_in(spans_[member]) == counts_[member]; }
  bool uses_none(int position) const { return uses_in({position, position + 1}) == 0; }

 private:
  void add_use(int member, Span statement, const Members& members);
  int uses_in(Span span) const { return uses_before_[span.end] - uses_before_[span.begin]; }

  std::vector<Span> spans_;
  std::vector<int> counts_;
  std::vector<int> uses_before_{0};  // each statement, of all members together
};

/// Whether a function may begin or end just before `position`, which it may not between an `if` and its `else`.
bool can_split_before(const Statements& statements, int position);

}  // namespace graphmill::python
