#include "lower/legalise.h"

#include <unordered_map>
#include <unordered_set>

#include "ir/infer.h"
#include "ops/opaque.h"
#include "rewrite/constant_folding.h"
#include "rewrite/sweep.h"
#include "support/text.h"

namespace graphmill {
namespace {

/// Why some ops could not be replaced, which says more than the objection to the op itself.
using Causes = std::unordered_map<const Op*, Objection>;

Objection objection_to(const Op& op, const Legality& legality) {
  if (op.def().is_opaque()) {
    if (legality.keeps_opaque_ops) return {};
    return {"no definition", ops::way_around_opaque(op)};
  }
  return legality.objection ? catch_objection([&] { return legality.objection(op); }) : Objection();
}

/// The source nodes of one type that are refused.
struct Refusal {
  std::string type;
  std::string first_place;
  Objection objection;
  std::unordered_set<const void*> nodes;
};

/// Where there is no other way out, the model can be cut before the source node.
Objection with_way_out(const Op& op, Objection objection) {
  const Op* source = &op;
  while (source->previous() && source->previous()->shared_origin() == op.shared_origin()) source = source->previous();
  const Value* input = source->operand_count() > 0 ? source->operand(0) : nullptr;
  const bool can_cut = input && input->producer() && !input->name.empty() && !op.parent()->owner();
  if (can_cut && objection.way_out.empty())
    objection.way_out = "cut the model before it with --output " + printable(input->name);
  return objection;
}

void refuse(const Program& program, const Legality& legality, const Causes& causes) {
  std::vector<Refusal> refusals;
  bool has_opaque = false;
  program.body().walk([&](const Op& op) {
    const Objection objection = objection_to(op, legality);
    // After an op without a definition little is known, and that is no fault of the ops that follow.
    const auto is_vague = [](const Value* value) { return value && !value->type().has_rank(); };
    has_opaque |= op.def().is_opaque();
    if (objection.empty() ||
        (has_opaque && !refusals.empty() && !op.def().is_opaque() && std::ranges::any_of(op.operands(), is_vague)))
      return;
    const std::string type = printable(op.def().is_opaque() || op.origin().type.empty() ? op.name() : op.origin().type);
    auto refusal = std::ranges::find(refusals, type, &Refusal::type);
    if (refusal == refusals.end()) {
      refusal = refusals.insert(
          refusal, {type, printable(op.label()), with_way_out(op, causes.contains(&op) ? causes.at(&op) : objection)});
    }
    refusal->nodes.insert(op.origin().type.empty() ? static_cast<const void*>(&op) : &op.origin());
  });
  if (refusals.empty()) return;
  std::string message = fmt::format("{} cannot be written as {}", counted(refusals.size(), "op"), legality.target);
  for (const auto& [type, place, objection, nodes] : refusals) {
    message += fmt::format("\n  {} x{}", type, nodes.size());
    if (!place.empty()) message += fmt::format(", {}at {}", nodes.size() > 1 ? "first " : "", place);
    message += ": " + objection.text();
  }
  throw Error(message);
}

class Legaliser {
 public:
  Legaliser(Program& program, const Legality& legality) : program_(&program), legality_(&legality) {}

  Resume visit(Op& op) {
    if (objection_to(op, *legality_).empty()) {
      if (is_foldable(op)) foldable_.insert(&op);
      return std::nullopt;
    }
    if (fold_operands(op)) return &op;
    const OpDef::Decomposition by_folding = [this](Rewriter& rewriter) { return folder_(rewriter); };
    for (const auto* replace : {&by_folding, &legality_->lower, &op.def().decompose}) {
      if (const Resume resume = *replace && !op.def().is_opaque() ? try_to(op, *replace) : std::nullopt) return resume;
    }
    is_stuck = true;
    return std::nullopt;
  }

  Causes causes;
  bool is_stuck = false;

 private:
  bool is_foldable(const Op& op) const {
    const auto is_settled = [&](const Value* value) {
      return !value || value->constant() || foldable_.contains(value->producer());
    };
    const bool has_settled_elements =
        op.result_count() == 1 && op.result().has_symbolic_elements() && is_fixed(op.result().elements());
    return (has_settled_elements || std::ranges::all_of(op.operands(), is_settled)) && can_fold(op);
  }

  /// Folds the legal ops that compute `op`'s operands from constants, earliest first. Each is tried once.
  bool fold_operands(const Op& op) {
    bool changed = false;
    std::vector<std::pair<Op*, bool>> stack;
    const auto push_producers = [&](const Op& user) {
      for (const Value* value : user.operands()) {
        if (value && foldable_.contains(value->producer())) stack.emplace_back(value->producer(), false);
      }
    };
    for (push_producers(op); !stack.empty();) {
      const auto [producer, is_ready] = stack.back();
      stack.pop_back();
      if (!is_ready && foldable_.erase(producer) > 0) {
        stack.emplace_back(producer, true);
        push_producers(*producer);
      } else if (is_ready && producer->parent()) {
        refine(*program_, *producer);
        Rewriter rewriter(*program_, *producer);
        changed |= attempt(rewriter, [&] { return folder_(rewriter); }).has_value();
      }
    }
    return changed;
  }

  Resume try_to(Op& op, const OpDef::Decomposition& replace) {
    Rewriter rewriter(*program_, op);
    return attempt(rewriter, [&] {
      Exprs results;
      const Objection objection = catch_rejection([&] { results = replace(rewriter); });
      if (!objection.empty()) causes.try_emplace(&op, objection);
      return results;
    });
  }

  Program* program_;
  const Legality* legality_;
  std::unordered_set<const Op*> foldable_;
  Folder folder_;
};

}  // namespace

bool legalise(Program& program, const Legality& legality) {
  Legaliser legaliser(program, legality);
  bool changed = sweep(program, [&](Op& op) { return legaliser.visit(op); });
  if (!legaliser.is_stuck) return changed;
  changed |= remove_dead_code(program);
  refuse(program, legality, legaliser.causes);
  return changed;
}

void check_legal(const Program& program, const Legality& legality) { refuse(program, legality, {}); }

}  // namespace graphmill
