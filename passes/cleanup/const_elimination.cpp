#include "ir/fold.h"
#include "pipeline/pass.h"
#include "rewrite/constant_folding.h"

namespace graphmill::passes {

/// mul(2, 3)  =>  6
Pass const_elimination() {
  return {"const_elimination",
          "Computes the ops whose results are constant, except those that decompress a weight.",
          {{"skip_const_by_size", default_folding_growth,
            "Keeps an op whose result has this many more elements than its operands; negative for no limit."}},
          [](Program& program, const Settings& options, const Context&) {
            const int64_t limit = options.integer("skip_const_by_size");
            return rewrite_each(program, [&](Rewriter& op) {
              if (limit < 0) return fold(op, INT64_MAX);
              return widens_weight(*op) && op->constant().size() > limit ? Exprs() : fold(op, limit);
            });
          }};
}

}  // namespace graphmill::passes
