#pragma once

#include "ir/builder.h"

namespace graphmill {

/// Hides a model's parameters from the Builder's folding during an import. Whether they are folded is left to the
/// passes, which know if the output is code that may be trained.
class Parameters {
 public:
  /// What to build on in place of a constant.
  Expr hidden(const Expr& constant);
  /// After the import, gives the readers the constants themselves.
  void reveal(Program& program);

 private:
  std::vector<Op*> covers_;
};

}  // namespace graphmill
