#include "pipeline/pass.h"

namespace graphmill::passes {

/// cond(true) { a } { b }  =>  a
Pass remove_constant_branches() {
  return rewrite("remove_constant_branches", "Puts the branch that is sure to be taken in place of its cond.",
                 {{"cond($pred)", [](Match& match) {
                     const Block& taken = match->block(match["pred"]->scalar() == 0 ? 1 : 0);
                     return match.inline_block(taken, {}, Builder::Names::Keep);
                   }}});
}

}  // namespace graphmill::passes
