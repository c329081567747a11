#include "ir/fold.h"
#include "ir/weight_names.h"
#include "ops/arithmetic.h"
#include "pipeline/pass.h"
#include "rewrite/constant_folding.h"

namespace graphmill::passes {
namespace {

/// A view or a cast of a parameter is still that parameter.
bool computes_with_parameter(const Op& op) {
  const bool is_view = op.def().defer && op.operand_count() > 0 && !op.is(ops::mul);
  return !is_view &&
         std::ranges::any_of(op.operands(), [](const Value* value) { return value && is_parameter(*value); });
}

bool fold_constants(Program& program, const Settings& options, const Context& context) {
  constexpr int64_t most_garbage = 1 << 22;
  const int64_t limit = options.integer("skip_const_by_size");
  Folder folder(limit < 0 ? INT64_MAX : limit);
  const bool keeps_parameters = context.flags.flag("keep-parameters");
  return rewrite_each(program, [&](Rewriter& op) {
    if (keeps_parameters && computes_with_parameter(*op)) return Exprs();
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
