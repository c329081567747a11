#pragma once

#include "backends/python/function.h"
#include "backends/python/outline/span.h"

namespace graphmill::python {

/// Where each variable of a function is live: from the first statement that reads or writes it to the last.
class Liveness {
 public:
  Liveness(const Function& function, const Variables& variables);

  /// That of a parameter begins at -1.
  const Span& range_of(int variable) const { return ranges_[variable]; }
  /// How many tensors are live between the statement at `position` and the one before it.
  int tensors_before(int position) const { return tensors_before_[position]; }

 private:
  std::vector<Span> ranges_;
  std::vector<int> tensors_before_;
};

/// The variables that a statement or its body reads or writes, once for each time.
std::vector<int> variables_used_by(const Statement& statement);

}  // namespace graphmill::python
