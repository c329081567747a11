#include "backends/python/outline.h"

#include <set>

namespace graphmill::python {
namespace {

using Kind = Statement::Kind;
using Role = Variable::Role;
using Ids = std::vector<int>;

/// Statements of the whole function: [begin, end).
struct Span {
  void cover(int position) {
    begin = std::min(begin, position);
    end = std::max(end, position + 1);
  }

  int begin = INT32_MAX;
  int end = 0;
};

/// How a module can find out for itself what `fact` holds, from one of its parameters.
Code derivation(const Variable& fact, int parameter, const Type& type) {
  if (!type.is_tensor()) return "";
  if (fact.role == Role::Device) return variable_code(parameter) + ".device";
  if (fact.role == Role::FloatType && type.holds(fact.type.dtype())) return variable_code(parameter) + ".dtype";
  if (fact.role != Role::Size || !type.has_rank()) return "";
  const auto axis = std::ranges::find(type.shape(), fact.size) - type.shape().begin();
  return axis < type.rank() ? fmt::format("{}.shape[{}]", variable_code(parameter), axis) : "";
}

class Outliner {
 public:
  Outliner(Function whole, Members& members, Variables& variables)
      : statements_(std::move(whole.body)),
        members_(&members),
        variables_(&variables),
        spans_(members.size()),
        mentions_(members.size()),
        lifetimes_(variables.size()) {
    for (const int id : whole.parameters) lifetimes_[id].cover(-1);
    measure();
    functions[Members::root] = {whole.parameters, body_of(Members::root, {0, static_cast<int>(statements_.size())}),
                                whole.result_names};
  }

  std::map<int, Function> functions;

 private:
  void measure() {
    mentions_before_.push_back(0);
    for (int position = 0; const Statement& outer : statements_) {
      // The last statement returns, which only the root can do.
      int count = &outer == &statements_.back() ? 1 : 0;
      walk(outer, [&](const Statement& statement) {
        for (const int id : joined(variables_in(statement.code), statement.targets)) lifetimes_[id].cover(position);
        for (int id : marked_ids(statement.code, Mark::Member)) {
          for (++count; id != Members::root; id = (*members_)[id].parent) {
            ++mentions_[id];
            spans_[id].cover(outer.is_else() ? position - 1 : position);
            spans_[id].cover(is_boundary(position + 1) ? position : position + 1);
          }
        }
      });
      mentions_before_.push_back(mentions_before_.back() + count);
      ++position;
    }
    live_before_.resize(statements_.size() + 1);
    for (std::size_t id = 0; id < lifetimes_.size(); ++id) {
      if (lifetimes_[id].end == 0 || !(*variables_)[id].type.is_tensor()) continue;
      ++live_before_[lifetimes_[id].begin + 1];
      --live_before_[lifetimes_[id].end];
    }
    std::partial_sum(live_before_.begin(), live_before_.end(), live_before_.begin());
  }

  bool is_boundary(int position) const {
    return position >= std::ssize(statements_) || !statements_[position].is_else();
  }

  /// The nearest modules under `owner` that can have a function.
  void find_callees(int owner, Ids& callees) const {
    for (const int id : (*members_)[owner].children) {
      const Span& span = spans_[id];
      const bool is_alone =
          mentions_[id] > 0 && mentions_before_[span.end] - mentions_before_[span.begin] == mentions_[id];
      const bool has_work = span.end - span.begin > 1 || has_layers(id);
      if ((*members_)[id].kind == Members::Kind::Module && is_alone && has_work) {
        callees.push_back(id);
      } else {
        find_callees(id, callees);
      }
    }
  }

  bool has_layers(int id) const {
    const Members::Member& member = (*members_)[id];
    return member.kind == Members::Kind::Layer ||
           std::ranges::any_of(member.children, [&](int child) { return has_layers(child); });
  }

  /// Adds the statements around a module's own that ran inside it. Where that is not known, an item of a list ends
  /// where fewest values are alive: after its residual sum.
  Span widened(int id, Span limits) const {
    const MemberPath path = members_->path_of(id);
    const auto is_inside = [&](int position) {
      return sublist(statements_[position].scope, 0, std::ssize(path)) == path;
    };
    const auto is_free = [&](int position) { return mentions_before_[position + 1] == mentions_before_[position]; };
    const bool is_item = (*members_)[(*members_)[id].parent].is_list();
    Span span = spans_[id];
    for (int i = span.begin - 1; i >= limits.begin && is_free(i); --i) {
      if (is_inside(i) && is_boundary(i)) span.begin = i;
    }
    for (int i = span.end; i < limits.end && is_free(i); ++i) {
      const bool is_narrower = is_item && statements_[i].scope.empty() && live_before_[i + 1] < live_before_[span.end];
      if ((is_inside(i) || is_narrower) && is_boundary(i + 1)) span.end = i + 1;
    }
    return span;
  }

  Statements body_of(int owner, Span span) {
    Ids callees;
    find_callees(owner, callees);
    std::ranges::sort(callees, {}, [&](int id) { return spans_[id].begin; });
    Statements body;
    const auto take_until = [&](int end) {
      for (; span.begin < end; ++span.begin) body.push_back(std::move(statements_[span.begin]));
    };
    for (std::size_t i = 0; i < callees.size(); ++i) {
      const Span inner =
          widened(callees[i], {span.begin, i + 1 < callees.size() ? spans_[callees[i + 1]].begin : span.end});
      take_until(inner.begin);
      body.push_back(call_of(callees[i], inner));
      span.begin = inner.end;
    }
    take_until(span.end);
    return body;
  }

  Statement call_of(int id, Span span) {
    std::set<int> inputs;
    std::set<int> outputs;
    Statement call;
    for (int i = span.begin; i < span.end; ++i) {
      walk(statements_[i], [&](const Statement& statement) {
        for (const int read : joined(variables_in(statement.code), statement.targets)) {
          if (lifetimes_[read].begin < span.begin) inputs.insert(read);
        }
        for (const int target : statement.targets) {
          if (lifetimes_[target].end > span.end) outputs.insert(target);
        }
        if (statement.kind != Kind::Pure) call.kind = Kind::Effect;
      });
    }
    Function function = with_parameters({inputs.begin(), inputs.end()});
    for (Statement& statement : body_of(id, span)) function.body.push_back(std::move(statement));
    call.targets.assign(outputs.begin(), outputs.end());
    if (!outputs.empty()) function.body.push_back(return_of(map(call.targets, variable_code)));
    call.code = invocation(member_code(id), map(function.parameters, variable_code));
    functions[id] = std::move(function);
    return call;
  }

  /// The latest activation comes first. Sizes, devices and types that the tensors tell are not passed.
  Function with_parameters(Ids inputs) const {
    std::ranges::stable_sort(inputs, std::greater(), [&](int id) {
      return (*variables_)[id].role == Role::Activation ? lifetimes_[id].begin + 2 : 0;
    });
    Function function;
    for (const int id : inputs) {
      Code code;
      const Variable& variable = (*variables_)[id];
      for (auto source = inputs.begin(); variable.role > Role::Activation && source != inputs.end() && code.empty();
           ++source) {
        if ((*variables_)[*source].role <= Role::Activation)
          code = derivation(variable, *source, (*variables_)[*source].type);
      }
      if (code.empty()) {
        function.parameters.push_back(id);
      } else {
        function.body.push_back({code, {id}});
      }
    }
    return function;
  }

  Statements statements_;
  Members* members_;
  Variables* variables_;
  std::vector<Span> spans_;  // of each member: the statements that mention it, or one under it
  Ids mentions_;
  std::vector<Span> lifetimes_;  // of each variable
  Ids mentions_before_;          // each statement
  Ids live_before_;
};

/// The arguments after the first, if the statement is `target = item(source, ...)`.
std::optional<Code> further_arguments(const Statement& statement, int item, int source) {
  const Code start = member_code(item) + "(" + variable_code(source);
  if (statement.targets.size() != 1 || !statement.code.starts_with(start)) return std::nullopt;
  const Code rest = statement.code.substr(start.size());
  const bool is_call =
      rest == ")" || (rest.starts_with(", ") && std::ranges::count(rest, '(') == 0 && rest.ends_with(')'));
  return is_call ? std::optional(rest) : std::nullopt;
}

/// Makes one call, or a loop, of statements that pass a value through all the items of a list in turn.
void roll_up(Function& function, Members& members, Variables& variables) {
  std::map<int, int> reads;
  for (const Statement& outer : function.body) {
    walk(outer, [&](const Statement& statement) {
      for (const int id : variables_in(statement.code)) ++reads[id];
    });
  }
  Statements rolled;
  for (std::size_t i = 0; i < function.body.size(); ++i) {
    rolled.push_back(std::move(function.body[i]));
    const Statement first = rolled.back().body.empty() ? rolled.back() : Statement();
    const Ids mentioned = marked_ids(first.code, Mark::Member);
    const Ids operands = variables_in(first.code);
    if (mentioned.size() != 1 || operands.empty()) continue;
    const int list = members[mentioned[0]].parent;
    const Ids& items = members[list].children;
    if (!members[list].is_list() || items.size() < 2 || members.index_of(items.back()) != std::ssize(items) - 1)
      continue;
    const std::optional<Code> rest = further_arguments(first, items[0], operands[0]);
    int last = rest ? first.targets[0] : -1;
    std::size_t count = 1;
    for (; rest && count < items.size() && i + count < function.body.size() && reads[last] == 1; ++count) {
      if (further_arguments(function.body[i + count], items[count], last) != rest) break;
      last = function.body[i + count].targets[0];
    }
    if (!rest || count < items.size()) continue;
    i += count - 1;
    if (rest == ")") {
      members[list].kind = Members::Kind::Sequence;
      rolled.back() = {invocation(member_code(list), {variable_code(operands[0])}), {last}, first.kind};
    } else {
      const int item = static_cast<int>(variables.size());
      variables.push_back({"layer", true});
      rolled.back() = {variable_code(operands[0]), {last}};
      const Statement step{variable_code(item) + "(" + variable_code(last) + *rest, {last}, Kind::Effect};
      rolled.push_back({member_code(list), {item}, Kind::Loop, {step}});
    }
  }
  function.body = std::move(rolled);
}

}  // namespace

std::map<int, Function> outline(Function whole, Members& members, Variables& variables) {
  remove_unread(whole.body);
  hoist_shared(whole.body, variables);
  std::map<int, Function> functions = Outliner(std::move(whole), members, variables).functions;
  for (auto& [owner, function] : functions) roll_up(function, members, variables);
  return functions;
}

}  // namespace graphmill::python
