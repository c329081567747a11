#include "frontends/onnx/forks.h"

#include <map>

#include "ir/misfit.h"
#include "ops/control.h"
#include "ops/math.h"
#include "ops/shaping.h"

namespace graphmill::from_onnx {
namespace {

/// The trials of forks that overlap multiply. Past this many nodes in all, ranks are left unknown.
constexpr int64_t most_tried_nodes = 200'000;

bool may_fork(const onnx::NodeProto* node) {
  const bool has_axes = node->attribute_size() > 0 || (node->input_size() > 1 && !node->input(1).empty());
  return node->op_type() == "If" || (node->op_type() == "Squeeze" && !has_axes);
}

/// The op that leaves the rank of one of a node's results open. Null if there is none.
Op* fork_in(const Scope& scope, const onnx::NodeProto& node) {
  for (const std::string& name : node.output()) {
    const Value* result = name.empty() ? nullptr : scope.value(name).get();
    if (!result || !result->type().is_tensor() || result->type().has_rank()) continue;
    Op* op = result->producer();
    while (op && op->is(ops::identity)) op = op->operand(0)->producer();
    if (op && (op->is(ops::cond) || (op->is(ops::squeeze) && !op->has("axes") && op->type().has_rank()))) return op;
  }
  return nullptr;
}

/// Empty if the scope knows all that the fork depends on.
Expr condition_of(const Op& fork, const Scope& scope) {
  const Expr first = scope.import().builder.use(fork.operand(0));
  const Exprs conditions = fork.is(ops::cond)
                               ? Exprs(first)
                               : map(iota(0, first.rank()), [&](int64_t axis) { return is_single(first, axis); });
  const auto open = std::ranges::find_if(conditions, [&](const Expr& each) { return !scope.outcome(each); });
  return open == conditions.end() ? Expr() : *open;
}

bool have_one_rank(const Value& a, const Value& b) {
  if (!a.type().is_tensor() || !b.type().is_tensor()) return true;
  return a.type().has_rank() && b.type().has_rank() && a.rank() == b.rank();
}

/// The result of a `cond` is never known in advance, and a later node may need an axis or a shape to be.
bool is_known_in_advance(const Value& value) { return value.constant() || value.has_symbolic_elements(); }

}  // namespace

Forks::Forks(Steps steps, const Names& outputs) {
  if (std::ranges::none_of(steps, may_fork)) return;
  for (const std::string_view name : outputs) ++reads_[name];
  for (const onnx::NodeProto* node : steps) {
    for (const std::string_view name : names_read(*node)) ++reads_[name];
  }
  reads_.erase("");
}

void Forks::build(Scope& scope, Steps steps) const {
  while (!steps.empty()) {
    scope.build_step(*steps[0]);
    const Op* fork = may_fork(steps[0]) ? fork_in(scope, *steps[0]) : nullptr;
    const Expr condition = fork ? condition_of(*fork, scope) : Expr();
    steps = steps.subspan(condition ? resolve(scope, steps, condition) : 1);
  }
}

std::size_t Forks::resolve(Scope& scope, Steps steps, const Expr& condition) const {
  for (std::size_t count = 1; count < steps.size();) {
    count = std::min(2 * count, steps.size());
    scope.import().tried_nodes += 2 * static_cast<int64_t>(count);
    if (scope.import().tried_nodes > most_tried_nodes) break;
    std::map<bool, Defined> cases;
    std::string failure;
    for (const bool outcome : {false, true}) {
      try {
        cases.emplace(outcome, try_case(scope, steps.first(count), condition, outcome));
      } catch (const Misfit& misfit) {
        if (!failure.empty()) throw;
        failure = misfit.what();
      } catch (const Error&) {  // it says nothing about the model
        return 1;
      }
    }
    if (cases.size() == 1) {
      scope.note(*steps[0], "taken to give the one rank at which the model runs; with the other, " + failure);
      scope.undo_step(*steps[0]);
      scope.assume(condition, cases.begin()->first);
      return 0;
    }
    if (const auto join = find_join(steps.first(count), cases[false], cases[true], count == steps.size())) {
      scope.undo_step(*steps[0]);
      build_join(scope, *join, condition);
      return join->before.size() + join->inside.size();
    }
  }
  return 1;
}

Forks::Defined Forks::build_case(const Scope& scope, Steps steps, const Expr& condition, bool outcome) const {
  Scope inner = scope.inner();
  inner.graph_ = scope.graph_;
  inner.assume(condition, outcome);
  build(inner, steps);
  return std::move(inner.values_);
}

/// The ops are erased again, but their results can still be asked for their types.
Forks::Defined Forks::try_case(const Scope& scope, Steps steps, const Expr& condition, bool outcome) const {
  Import& import = scope.import();
  const std::size_t notes = import.notes.size();
  Defined defined;
  std::exception_ptr failure;
  const auto trial = [&](const Exprs&) {
    try {
      defined = build_case(scope, steps, condition, outcome);
    } catch (const Error&) {  // a Misfit would not get out of the block as one
      failure = std::current_exception();
    }
    return Exprs();
  };
  const auto nothing = [](const Exprs&) { return Exprs(); };
  import.builder.program().erase(import.builder.add_op(ops::cond, {condition}, {}, {trial, nothing}));
  import.notes.resize(notes);
  if (failure) std::rethrow_exception(failure);
  return defined;
}

std::optional<Forks::Join> Forks::find_join(Steps steps, const Defined& a, const Defined& b,
                                            bool is_last_chance) const {
  // A value is missing if it has stayed inside the join of another fork.
  const auto agree_on = [&](std::string_view name) {
    return a.contains(name) && b.contains(name) && have_one_rank(*a.at(name), *b.at(name));
  };
  Join join;
  std::map<std::string_view, int64_t> unread;  // the values from inside, with the reads that are still to come
  HashSet<std::string_view> unsettled;
  for (const onnx::NodeProto* node : steps) {
    bool is_inside = may_fork(node);
    for (const std::string_view name : names_read(*node)) {
      if (!unread.contains(name)) continue;
      is_inside = true;
      if (--unread[name] > 0) continue;
      unread.erase(name);
      unsettled.erase(name);
    }
    (is_inside ? join.inside : join.before).push_back(node);
    for (const std::string& name : node->output()) {
      if (!is_inside || !reads_.contains(name)) continue;
      unread[name] = reads_.at(name);
      if (!agree_on(name) || is_known_in_advance(*a.at(name))) unsettled.insert(name);
    }
    if (unsettled.empty()) break;
  }
  const auto will_do = [&](std::string_view name) { return is_last_chance && agree_on(name); };
  if (!std::ranges::all_of(unsettled, will_do)) return std::nullopt;
  join.results = map(unread, [](const auto& entry) { return entry.first; });
  return join;
}

void Forks::build_join(Scope& scope, const Join& join, const Expr& condition) const {
  Builder& builder = scope.import().builder;
  const std::shared_ptr<const Origin> origin = scope.origin_;
  build(scope, join.before);
  builder.set_origin(origin);
  const auto branch = [&](bool outcome) -> Builder::Body {
    return [&, outcome](const Exprs&) -> Exprs {
      const Defined defined = build_case(scope, join.inside, condition, outcome);
      return map(join.results, [&](std::string_view name) { return builder.use(defined.at(name)); });
    };
  };
  const Exprs results = builder.build_all(ops::cond, {condition}, {}, {branch(true), branch(false)});
  for (std::size_t i = 0; i < results.size(); ++i) scope.define(join.results[i], results[i]);
}

}  // namespace graphmill::from_onnx
