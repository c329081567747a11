#include "ops/algebra.h"
#include "ops/normalisation.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Expr as_batch_norm(Rewriter& op, const Settings& options) {
  // Statistics that were never gathered start where training starts them.
  const auto statistic = [&](std::string_view name, double start) {
    return op->is(ops::batch_norm) ? op[name] : full(op, {op->shape()[1]}, start, op->dtype());
  };
  return ops::batch_norm({op["x"], statistic("mean", 0), statistic("variance", 1), op["gamma"], op["beta"]},
                         {{"epsilon", options.real("epsilon")}, {"momentum", options.real("momentum")}});
}

Expr replacement(Rewriter& op, const Settings& options) {
  const bool is_by_channel = op->is(ops::batch_norm) || op->is(ops::instance_norm) || op->is(ops::group_norm);
  const std::string& norm = options.text("norm");
  if (norm == "none") return is_by_channel || op->is(ops::layer_norm) || op->is(ops::rms_norm) ? op["x"] : Expr();
  if (!is_by_channel) return {};
  if (norm == "batch") return as_batch_norm(op, options);
  return ops::group_norm({op["x"], op["gamma"], op["beta"]},
                         {{"groups", options.integer("groups")}, {"epsilon", options.real("epsilon")}});
}

bool run(Program& program, const Settings& options, const Context&) {
  return sweep(program, [&](Op& op) {
    Op* const following = op.next();
    Rewriter rewriter(program, op);
    return attempt(rewriter, [&] { return replacement(rewriter, options); }) ? Resume(following) : std::nullopt;
  });
}

}  // namespace

/// batch_norm | instance_norm | group_norm  =>  another of them with the same gamma and beta, or nothing
Pass replace_norm() {
  return {
      .name = "replace_norm",
      .description = "Swaps batch, instance and group norms for another kind; `none` removes layer and RMS norms too",
      .options = {{"norm", "group", "What takes their place", {"none", "batch", "group"}},
                  {"groups", 32, "The groups of a group norm, which must divide the channels"},
                  {"epsilon", 1e-5, "Added to the variance"},
                  {"momentum", 0.9, "The share of a batch norm's old statistics that a training step keeps"}},
      .run = run,
      .is_edit = true,
  };
}

}  // namespace graphmill::passes
