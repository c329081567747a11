#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {

/// reshape(x: [n, 4, 6], concat(n, 24))  =>  reshape(x, [-1, 24])
/// reshape(x: [n, m, 6], concat(n, m, 2, 3))  =>  reshape(x, [0, 0, 2, 3], copy_zeros)
Pass remove_symbolic_reshape() {
  return rewrite("remove_symbolic_reshape",
                 "Gives a reshape a constant shape, where the sizes that vary follow from those of its operand.",
                 {{"reshape(x, shape)", [](Match& match) {
                     return match["shape"]->constant() ? Expr() : viewed(match["x"], match->result().shape());
                   }}});
}

}  // namespace graphmill::passes
