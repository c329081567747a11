#include "rewrite/sweep.h"

#include "ir/infer.h"

namespace graphmill {
namespace {

/// In a large graph each step along the list misses the cache, unless it is asked for ahead.
void prefetch_after(const Op& op) {
  constexpr std::size_t cache_line = 64;
  const auto* ahead = reinterpret_cast<const char*>(op.next() ? op.next()->next() : nullptr);
  for (std::size_t offset = 0; ahead && offset < sizeof(Op); offset += cache_line) __builtin_prefetch(ahead + offset);
}

bool sweep(Program& program, const Block& block, const std::function<Resume(Op&)>& visit) {
  constexpr int most_rewrites_of_one_op = 100'000;
  bool changed = false;
  int rewrites = 0;
  for (Op *op = block.first(), *next_original = op; op;) {
    if (op == next_original) {
      next_original = op->next();
      rewrites = 0;
    }
    prefetch_after(*op);
    if (op->is_stale) refine(program, *op);
    if (const Resume resume = at([&] { return op->place(); }, [&] { return visit(*op); })) {
      if (++rewrites > most_rewrites_of_one_op) fail("{}: rewriting it does not come to an end", op->place());
      changed = true;
      op = *resume;
      continue;
    }
    for (const auto& inner : op->blocks()) changed |= sweep(program, *inner, visit);
    if (!op->blocks().empty()) refine(program, *op);
    op = op->next();
  }
  return changed;
}

bool remove_dead_code(Program& program, const Block& block) {
  bool changed = false;
  for (Op* op = block.last(); op;) {
    Op& current = *std::exchange(op, op->previous());
    if (current.is_dead()) {
      program.erase(current);
      changed = true;
    }
    for (const auto& inner : current.blocks()) changed |= remove_dead_code(program, *inner);
  }
  return changed;
}

}  // namespace

bool sweep(Program& program, const std::function<Resume(Op&)>& visit) { return sweep(program, program.body(), visit); }

Resume attempt(Rewriter& rewriter, const std::function<Exprs()>& build) {
  Exprs results;
  try {
    results = build();
  } catch (const NotKnown&) {
    results.clear();
  }
  if (!results.empty()) return rewriter.replace(results);
  rewriter.discard();
  return std::nullopt;
}

bool rewrite_each(Program& program, const OpDef::Decomposition& rule) {
  return sweep(program, [&](Op& op) {
    Rewriter rewriter(program, op);
    return attempt(rewriter, [&] { return rule(rewriter); });
  });
}

bool remove_dead_code(Program& program) { return remove_dead_code(program, program.body()); }

}  // namespace graphmill
