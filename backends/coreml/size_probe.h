#pragma once

#include <vector>

#include "ir/program.h"

namespace graphmill::to_coreml {

/// Finds sizes at which a program cannot run, by inferring the types of a copy. Sizes stay symbolic, so one answer
/// holds for a whole range.
class SizeProbe {
 public:
  explicit SizeProbe(const Program& program);

  /// Whether some op is sure to fail, whatever sizes these symbols take. The others keep their limits.
  bool surely_fails(const std::vector<Symbol>& narrowed);
  /// Whether it has worked so long that further questions should be left open.
  bool is_spent() const;

 private:
  Program copy_;
  Types input_types_;
  std::size_t ops_inferred_ = 0;
};

}  // namespace graphmill::to_coreml
