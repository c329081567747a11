#pragma once

#include "backends/python/members.h"
#include "backends/python/outline/liveness.h"

namespace graphmill::python {

/// The statements that become the `forward` of a module.
struct Region {
  int module;
  Span span;
  std::vector<Region> callees;  // in order, within `span`, and apart from each other
};

/// The root's region, which has all the statements. Under it is one for each module whose members are used by one
/// stretch of statements that uses no other.
Region find_regions(const Statements& statements, const Members& members, const Liveness& liveness);

}  // namespace graphmill::python
