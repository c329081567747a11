#include "passes/name_filter.h"
#include "passes/precision/hazards.h"
#include "pipeline/pass.h"
#include "support/text.h"

namespace graphmill::passes {
namespace {

using namespace precision;

/// Warns of a pin that holds nothing, which is most often misspelt.
void keep_pinned_ops(const Program& program, const Settings& options, const Log& log, Reasons& kept) {
  const auto pin = [&](std::string_view option, const std::string& text, const std::function<bool(const Op&)>& picks) {
    bool is_used = false;
    program.body().walk([&](const Op& op) {
      if (!picks(op)) return;
      kept.try_emplace(&op, "pinned");
      is_used = true;
    });
    if (!is_used) log.warn("add_fp16_cast.{}: no op matches {}", option, quote(text));
  };
  for (const std::string& type : options.texts("skip_ops_by_type")) {
    pin("skip_ops_by_type", type, [&](const Op& op) { return op.name() == type || op.origin().type == type; });
  }
  if (const std::string& pattern = options.text("skip_ops_by_name"); !pattern.empty()) {
    const auto matches = name_filter(options, "skip_ops_by_name");
    pin("skip_ops_by_name", pattern, [&](const Op& op) { return matches(op.label()); });
  }
}

/// One line of counts, and a line for each op: only in a verbose log, but for the first few of a calibrated model.
void list_kept_ops(const std::vector<const Op*>& ops, const Reasons& kept, const Measurements& measured,
                   const Log& log) {
  const int64_t shown = measured.empty() ? 0 : 8;
  std::map<std::string_view, int64_t> counts;
  int64_t total = 0;
  for (const Op* op : ops) {
    const auto reason = kept.find(op);
    if (reason == kept.end()) continue;
    ++counts[reason->second];
    ++total;
    const auto found = op->result_count() > 0 ? measured.find(&op->result()) : measured.end();
    const std::string seen =
        found == measured.end() ? "" : fmt::format("; it gives up to {:.3g}", found->second.largest);
    log.write(total > shown ? Log::Level::Detail : Log::Level::Info,
              fmt::format("float32: {} of {}: {}{}", op->name(), op->place(), reason->second, seen));
  }
  if (total == 0) return;
  const auto describe = [](const auto& entry) { return fmt::format("{} ({})", entry.first, entry.second); };
  log.info("kept {} of {} in float32: {}", total, counted(ops.size(), "op"), fmt::join(map(counts, describe), ", "));
}

bool widen(Program& program, DType from, const Context& context) {
  Reasons kept;
  return retype(program, from, DType::Float32, kept, context);
}

bool narrow(Program& program, const Settings& options, const Context& context) {
  const Fills fills = make_masks_finite(program, context);
  std::vector<const Op*> ops;
  program.body().walk([&](const Op& op) {
    if (computes_in(op, DType::Float32)) ops.push_back(&op);
  });
  Reasons kept;
  keep_pinned_ops(program, options, context.log, kept);
  Facts facts{Ranges(program), learned_values(program), calibrate(program, context)};
  std::erase_if(facts.measured, [](const auto& entry) { return entry.first->dtype() != DType::Float32; });
  keep_hazardous_ops(program, facts, fills, context.flags.flag("scan-weights"), kept);
  keep_spectra(program, facts, kept);
  keep_angles(program, kept);
  keep_exact_arithmetic(program, facts, kept);
  keep_quantised_pairs(program, kept);
  const bool changed = retype(program, DType::Float32, DType::Float16, kept, context);
  list_kept_ops(ops, kept, facts.measured, context.log);
  return changed || !fills.empty();
}

bool set_precision(Program& program, const Settings& options, const Context& context) {
  const std::string& precision = context.flags.text("precision");
  if (precision.empty()) return false;
  const bool changed = widen(program, DType::BFloat16, context);
  return (precision == "float16" ? narrow(program, options, context) : widen(program, DType::Float16, context)) ||
         changed;
}

}  // namespace

/// Acts on the flags of flags.h.
Pass add_fp16_cast() {
  return {"add_fp16_cast",
          "Computes in the type that --precision names; float32 stays where float16 is not safe",
          {
              {"skip_ops_by_type", Texts(), "Keep these ops in float32: our names, or the source's"},
              {"skip_ops_by_name", "", "Keep in float32 the ops whose source name matches this regular expression"},
          },
          set_precision};
}

}  // namespace graphmill::passes
