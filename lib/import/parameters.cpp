#include "import/parameters.h"

#include "ir/weight_names.h"
#include "ops/math.h"

namespace graphmill {

Expr Parameters::hidden(const Expr& constant) {
  if (!is_parameter(*constant)) return constant;
  covers_.push_back(&constant.builder().add_op(ops::identity, {constant}));
  return constant.builder().use(&covers_.back()->result());
}

void Parameters::reveal(Program& program) {
  for (Op* cover : std::exchange(covers_, {})) {
    cover->operand(0)->name = cover->result().name;
    cover->result().replace_uses_with(*cover->operand(0));
    program.erase(*cover);
  }
}

}  // namespace graphmill
