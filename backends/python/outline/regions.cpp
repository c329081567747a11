#include "backends/python/outline/regions.h"

#include "backends/python/outline/member_uses.h"

namespace graphmill::python {
namespace {

bool has_layers(const Members& members, int id) {
  return members[id].kind == Members::Kind::Layer ||
         std::ranges::any_of(members[id].children, [&](int child) { return has_layers(members, child); });
}

bool ran_inside(const Statement& statement, const MemberPath& module) {
  return sublist(statement.scope, 0, std::ssize(module)) == module;
}

/// Only reads what it is given.
struct RegionFinder {
  Region region_of(int module, Span span) const {
    std::vector<int> callees = callees_of(module);
    std::ranges::sort(callees, {}, [&](int id) { return uses.span_of(id).begin; });
    Region region{module, span};
    // A callee may grow into the statements between the callee before it and the first use of the one after it.
    for (std::size_t i = 0; i < callees.size(); ++i) {
      const int earliest = i == 0 ? span.begin : region.callees.back().span.end;
      const int latest = i + 1 == callees.size() ? span.end : uses.span_of(callees[i + 1]).begin;
      region.callees.push_back(region_of(callees[i], {begin_of(callees[i], earliest), end_of(callees[i], latest)}));
    }
    return region;
  }

  /// The nearest modules under `owner` that get a function.
  std::vector<int> callees_of(int owner) const {
    std::vector<int> callees;
    for (const int child : members[owner].children)
      callees = joined(std::move(callees), gets_function(child) ? std::vector{child} : callees_of(child));
    return callees;
  }

  /// A single statement on bare parameters is not worth one.
  bool gets_function(int id) const {
    return members[id].kind == Members::Kind::Module && uses.is_alone_in_span(id) &&
           (uses.span_of(id).size() > 1 || has_layers(members, id));
  }

  /// Goes back from the module's first use, over statements that use no member, to the first that ran inside it.
  int begin_of(int module, int earliest) const {
    const MemberPath path = members.path_of(module);
    int begin = uses.span_of(module).begin;
    for (int i = begin - 1; i >= earliest && uses.uses_none(i); --i) {
      if (ran_inside(statements[i], path) && can_split_before(statements, i)) begin = i;
    }
    return begin;
  }

  /// Goes on from the module's last use in the same way. Where the source does not say in which module a statement ran,
  /// an item of a list ends where the fewest tensors are live: after its residual sum.
  int end_of(int module, int latest) const {
    const MemberPath path = members.path_of(module);
    const bool is_item = members[members[module].parent].is_list();
    int end = uses.span_of(module).end;
    for (int i = end; i < latest && uses.uses_none(i); ++i) {
      const bool leaves_fewer_live = liveness.tensors_before(i + 1) < liveness.tensors_before(end);
      const bool belongs =
          ran_inside(statements[i], path) || (is_item && statements[i].scope.empty() && leaves_fewer_live);
      if (belongs && can_split_before(statements, i + 1)) end = i + 1;
    }
    return end;
  }

  const Statements& statements;
  const Members& members;
  const Liveness& liveness;
  MemberUses uses;
};

}  // namespace

Region find_regions(const Statements& statements, const Members& members, const Liveness& liveness) {
  const RegionFinder finder{statements, members, liveness, MemberUses(statements, members)};
  return finder.region_of(Members::root, {0, static_cast<int>(statements.size())});
}

}  // namespace graphmill::python
