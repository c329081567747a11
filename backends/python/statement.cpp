#include "backends/python/statement.h"

#include <map>
#include <ranges>
#include <unordered_map>

namespace graphmill::python {
namespace {

using Kind = Statement::Kind;

struct Counts {
  explicit Counts(const Statements& statements) {
    for (const Statement& outer : statements) {
      walk(outer, [&](const Statement& statement) {
        for (const int id : variables_in(statement.code)) ++reads[id];
        for (const int id : statement.targets) ++writes[id];
      });
    }
  }

  std::unordered_map<int, int> reads;
  std::unordered_map<int, int> writes;
};

void remove_unread(Statements& statements, Counts& counts) {
  const auto is_read = [&](int id) { return counts.reads[id] > 0; };
  for (Statement& statement : statements | std::views::reverse) {
    remove_unread(statement.body, counts);
    if (statement.is_else() && statement.body.empty()) statement.code.clear();
    if (statement.kind != Kind::Pure || std::ranges::any_of(statement.targets, is_read)) continue;
    for (const int id : variables_in(statement.code)) --counts.reads[id];
    statement.code.clear();
  }
  std::erase_if(statements, [](const Statement& statement) { return statement.code.empty(); });
}

std::size_t count_of(std::string_view part, std::string_view text) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

/// `a, b = self.f()` and `return a, b`  =>  `return self.f()`
void return_directly(Statements& statements) {
  if (statements.size() < 2) return;
  Statement& last = statements[statements.size() - 2];
  if (last.targets.size() < 2 || !last.code.starts_with("self.") ||
      statements.back().code != return_of(map(last.targets, variable_code)).code)
    return;
  last = return_of({last.code});
  statements.pop_back();
}

bool is_copy(const Statement& statement) {
  const Code shape = replace_ids(statement.code, Mark::Variable, [](int) { return ""; });
  return shape.empty() || shape == "return ";
}

class Inliner {
 public:
  Inliner(const Statements& statements, const std::vector<int>& parameters, Variables& variables)
      : counts_(statements), variables_(&variables) {
    for (const int id : parameters) ++counts_.writes[id];  // a loop may assign one again
  }

  void run(Statements& statements) {
    std::unordered_map<int, Statement*> movable;
    for (Statement& statement : statements) {
      const bool runs_once = !statement.code.starts_with("while");
      if (runs_once && statement.code.size() < widest * 2) absorb_into(statement, movable);
      run(statement.body);
      if (!statement.body.empty()) movable.clear();
      for (const int id : statement.targets) {
        const auto reads_it = [&](const auto& entry) { return contains(variables_in(entry.second->code), id); };
        if (counts_.writes[id] > 1) std::erase_if(movable, reads_it);
      }
      const int id = statement.kind == Kind::Pure && statement.targets.size() == 1 ? statement.targets[0] : -1;
      if (counts_.reads[id] == 1 && counts_.writes[id] == 1) movable[id] = &statement;
    }
    std::erase_if(statements, [](const Statement& statement) { return statement.code.empty(); });
  }

 private:
  static constexpr std::size_t widest = 72;

  /// Short, once its variables have names, and with two layers at most.
  bool is_readable(const Code& code) const {
    const auto likely_name = [&](int id) { return (*variables_)[id].hint.empty() ? "out" : (*variables_)[id].hint; };
    return replace_ids(code, Mark::Variable, likely_name).size() <= widest && count_of("self.", code) <= 2;
  }

  void absorb_into(Statement& reader, std::unordered_map<int, Statement*>& movable) {
    const std::vector<int> operands = variables_in(reader.code);
    for (const int id : operands) {
      const auto found = movable.find(id);
      if (found == movable.end()) continue;
      Code& expression = found->second->code;
      Code merged = replace_ids(reader.code, Mark::Variable,
                                [&](int each) { return each == id ? expression : variable_code(each); });
      const Variable& absorbed = (*variables_)[id];
      if ((!absorbed.is_named && is_readable(merged)) || is_copy(reader) || is_copy(*found->second)) {
        reader.code = std::move(merged);
        expression.clear();
        Variable* target = reader.targets.size() == 1 ? &(*variables_)[reader.targets[0]] : nullptr;
        if (target && id == operands[0] && target->hint.empty() && target->is_like(absorbed))
          target->hint = absorbed.hint;
      }
      movable.erase(found);
    }
  }

  Counts counts_;
  Variables* variables_;
};

}  // namespace

void walk(const Statement& statement, const std::function<void(const Statement&)>& visit) {
  visit(statement);
  for (const Statement& inner : statement.body) walk(inner, visit);
}

Statement return_of(const Codes& values) {
  return {.code = "return " + (values.size() > 4 || values.empty() ? tuple(values) : listed(values)),
          .kind = Kind::Effect};
}

void remove_unread(Statements& statements) {
  Counts counts(statements);
  remove_unread(statements, counts);
}

void hoist_shared(Statements& statements, const Variables& variables) {
  Counts counts(statements);
  const auto is_fixed = [&](int id) {
    return counts.writes[id] <= 1 && variables[id].role != Variable::Role::Activation;
  };
  std::vector<bool> moves(statements.size());
  std::vector<bool> is_wanted(variables.size());
  for (std::size_t i = statements.size(); i-- > 0;) {
    const Statement& statement = statements[i];
    const std::vector<int> operands = variables_in(statement.code);
    moves[i] = statement.kind == Kind::Pure && statement.targets.size() == 1 && !operands.empty() &&
               marked_ids(statement.code, Mark::Member).empty() && variables[statement.targets[0]].type.is_tensor() &&
               std::ranges::all_of(joined(operands, statement.targets), is_fixed) &&
               (counts.reads[statement.targets[0]] > 1 || is_wanted[statement.targets[0]]);
    for (const int id : operands) is_wanted[id] = is_wanted[id] || moves[i];
  }
  // A statement that moves takes the place number of the last one that it must follow.
  std::vector<int64_t> defined_at(variables.size(), -1);
  std::multimap<int64_t, Statement> sorted;
  for (int64_t i = 0, barrier = -1; i < std::ssize(statements); ++i) {
    int64_t place = moves[i] ? barrier : i;
    for (const int id : variables_in(statements[i].code)) place = std::max(place, defined_at[id]);
    for (const int id : statements[i].targets) defined_at[id] = place;
    if (statements[i].kind != Kind::Pure) barrier = i;
    if (place < i - 1) statements[i].scope.clear();
    sorted.emplace(place, std::move(statements[i]));
  }
  std::ranges::move(sorted | std::views::values, statements.begin());
}

void inline_short(Statements& statements, const std::vector<int>& parameters, Variables& variables) {
  Inliner(statements, parameters, variables).run(statements);
  return_directly(statements);
}

}  // namespace graphmill::python
