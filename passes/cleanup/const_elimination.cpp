#include "ir/fold.h"
#include "pipeline/pass.h"
#include "rewrite/constant_folding.h"

namespace graphmill::passes {
namespace {

bool fold_constants(Program& program, const Settings& options, const Context&) {
  constexpr int64_t most_garbage = 1 << 22;
  const int64_t limit = options.integer("skip_const_by_size");
  Folder folder(limit < 0 ? INT64_MAX : limit);
  return rewrite_each(program, [&](Rewriter& op) {
    if (folder.discarded > most_garbage) {
      program.collect_garbage();
      folder.discarded = 0;
    }
    return limit >= 0 && widens_weight(*op) && op->constant().size() > limit ? Exprs() : folder(op);
  });
}

}  // namespace

/// mul(2, 3)  =>  6
Pass const_elimination() {
  return {"const_elimination",
          "Computes the ops whose results are constant, except those that decompress a weight.",
          {{"skip_const_by_size", default_folding_growth,
            "Keeps an op whose result has this many more elements than its operands; negative for no limit."}},
          fold_constants};
}

}  // namespace graphmill::passes
