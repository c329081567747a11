#include "backends/python/outline/liveness.h"

#include <numeric>

namespace graphmill::python {
namespace {

std::vector<Span> live_ranges(const Function& function, std::size_t variable_count) {
  std::vector<Span> ranges(variable_count);
  for (const int id : function.parameters) ranges[id].cover(-1);
  for (int position = 0; position < std::ssize(function.body); ++position) {
    for (const int id : variables_used_by(function.body[position])) ranges[id].cover(position);
  }
  return ranges;
}

/// Each tensor adds one after its first statement, and takes it away after its last.
std::vector<int> count_live_tensors(const std::vector<Span>& ranges, const Variables& variables,
                                    std::size_t statement_count) {
  std::vector<int> counts(statement_count + 1);
  for (std::size_t id = 0; id < ranges.size(); ++id) {
    if (ranges[id].empty() || !variables[id].type.is_tensor()) continue;
    ++counts[ranges[id].begin + 1];
    --counts[ranges[id].end];
  }
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  return counts;
}

}  // namespace

Liveness::Liveness(const Function& function, const Variables& variables)
    : ranges_(live_ranges(function, variables.size())),
      tensors_before_(count_live_tensors(ranges_, variables, function.body.size())) {}

std::vector<int> variables_used_by(const Statement& statement) {
  std::vector<int> ids;
  walk(statement,
       [&](const Statement& each) { ids = joined(std::move(ids), joined(variables_in(each.code), each.targets)); });
  return ids;
}

}  // namespace graphmill::python
