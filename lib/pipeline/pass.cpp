#include "pipeline/pass.h"

namespace graphmill {
namespace {

Exprs build_legally(const Op& root, const Context& context, const std::function<Exprs()>& build) {
  const Op* last_old = root.previous();
  Exprs results = build();
  if (results.empty() || !context.is_after_legalise) return results;
  for (const Op* op = root.previous(); op != last_old; op = op->previous()) {
    if (!context.objection(*op).empty()) return {};
  }
  return results;
}

}  // namespace

Resume attempt_legally(Rewriter& rewriter, const Context& context, const std::function<Exprs()>& build) {
  return attempt(rewriter, [&] { return build_legally(*rewriter, context, build); });
}

bool apply_legally(Program& program, const Context& context, const std::vector<Rewrite>& rewrites) {
  const auto careful = [&](const Rewrite& rewrite) {
    return Rewrite{rewrite.pattern,
                   [&](Match& match) { return build_legally(*match, context, [&] { return rewrite.build(match); }); }};
  };
  return apply_everywhere(program, map(rewrites, careful));
}

Pass rewrite(std::string name, std::string description, std::vector<Rewrite> rewrites) {
  return {std::move(name),
          std::move(description),
          {},
          [rewrites = std::move(rewrites)](Program& program, const Settings&, const Context& context) {
            return apply_legally(program, context, rewrites);
          }};
}

}  // namespace graphmill
