#include "backends/python/outline/member_uses.h"

namespace graphmill::python {
namespace {

std::vector<int> members_used_by(const Statement& statement) {
  std::vector<int> ids;
  walk(statement, [&](const Statement& each) { ids = joined(std::move(ids), marked_ids(each.code, Mark::Member)); });
  return ids;
}

/// One statement, with its other half if it is part of an `if` and `else`.
Span whole_statement_at(const Statements& statements, int position) {
  return {can_split_before(statements, position) ? position : position - 1,
          can_split_before(statements, position + 1) ? position + 1 : position + 2};
}

}  // namespace

MemberUses::MemberUses(const Statements& statements, const Members& members)
    : spans_(members.size()), counts_(members.size()) {
  for (int position = 0; position < std::ssize(statements); ++position) {
    const std::vector<int> used = members_used_by(statements[position]);
    for (const int member : used) add_use(member, whole_statement_at(statements, position), members);
    uses_before_.push_back(uses_before_.back() + static_cast<int>(used.size()));
  }
  // The last statement returns, which only the root can do. So it counts as a use of the root.
  ++uses_before_.back();
}

void MemberUses::add_use(int member, Span statement, const Members& members) {
  for (int id = member; id != Members::root; id = members[id].parent) {
    ++counts_[id];
    spans_[id].cover(statement.begin);
    spans_[id].cover(statement.end - 1);
  }
}

bool can_split_before(const Statements& statements, int position) {
  return position >= std::ssize(statements) || !statements[position].is_else();
}

}  // namespace graphmill::python
