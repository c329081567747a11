#include "backends/python/function.h"

#include <set>
#include <unordered_map>
#include <unordered_set>

#include "support/text.h"

namespace graphmill::python {
namespace {

using Kind = Statement::Kind;
using Role = Variable::Role;

/// From the first statement that uses each variable to the last, counted from 1 in the order of the text.
class Lifetimes {
 public:
  explicit Lifetimes(const Function& function) {
    for (const int id : function.parameters) note_use(id);
    add(function.body);
    endings_.resize(position_ + 1);
    for (const int id : uses_) {
      if (const auto span = spans_.extract(id)) endings_[span.mapped().last].push_back(id);
    }
  }

  const std::vector<int>& ending_at(std::size_t position) const { return endings_[position]; }
  bool is_read(int id) const { return read_.contains(id); }

 private:
  struct Span {
    std::size_t first;
    std::size_t last;
  };

  void note_use(int id) {
    spans_.try_emplace(id, Span{position_, 0}).first->second.last = position_;
    uses_.push_back(id);
  }

  void add(const Statements& statements) {
    for (const Statement& statement : statements) {
      const std::size_t start = ++position_;
      const std::size_t earlier = uses_.size();
      for (const int id : variables_in(statement.code)) {
        note_use(id);
        read_.insert(id);
      }
      for (const int id : statement.targets) note_use(id);
      add(statement.body);
      if (statement.body.empty()) continue;
      // The end of a body has a position too, to which whatever the next iteration may need lives on.
      ++position_;
      for (std::size_t i = earlier; statement.kind == Kind::Loop && i < uses_.size(); ++i) {
        if (Span& span = spans_.at(uses_[i]); span.first < start) span.last = position_;
      }
    }
  }

  std::size_t position_ = 0;
  std::vector<int> uses_;
  std::unordered_map<int, Span> spans_;
  std::unordered_set<int> read_;
  std::vector<std::vector<int>> endings_;
};

/// Names that come back into use once they are released.
class NamePool {
 public:
  explicit NamePool(UniqueNames names) : names_(std::move(names)) {}

  std::string take(const std::string& hint) {
    if (std::set<std::string>& free = free_[hint]; !free.empty()) return free.extract(free.begin()).value();
    const bool is_unfit = is_keyword(hint) || hint == "l" || hint == "I" || hint == "O";
    std::string name = names_.claim(!is_identifier(hint) ? "value_" + hint : hint + (is_unfit ? "_" : ""));
    hints_[name] = hint;
    return name;
  }
  bool take_back(const std::string& name) { return free_[hints_.at(name)].erase(name) > 0; }
  void release(const std::string& name) { free_[hints_.at(name)].insert(name); }

 private:
  UniqueNames names_;
  std::unordered_map<std::string, std::string> hints_;
  std::unordered_map<std::string, std::set<std::string>> free_;
};

class Printer {
 public:
  Printer(const Function& function, const Variables& variables, UniqueNames names, bool is_model)
      : variables_(&variables), lifetimes_(function), pool_(std::move(names)), is_model_(is_model) {
    const Codes parameters = map(function.parameters, [&](int id) { return bind(id, fresh_name(id, {})); });
    text = laid_out(invocation("def forward", joined({"self"}, parameters)) + ":", 1);
    print(function.body, 2);
  }

  Code text;

 private:
  bool competes_for_x(int id) const {
    const Variable& variable = (*variables_)[id];
    return variable.role == Role::Activation && (!variable.is_named || names_.at(id) == "x");
  }

  const std::string& bind(int id, std::string name) {
    names_[id] = std::move(name);
    activations_ += competes_for_x(id) ? 1 : 0;
    return names_[id];
  }

  void release(int id) {
    if (!names_.contains(id)) return;
    activations_ -= competes_for_x(id) ? 1 : 0;
    pool_.release(names_.at(id));
  }

  /// The only activation is `x`. Another takes its hint, or else the name of its first operand, if that dies.
  std::string fresh_name(int id, const std::vector<int>& dying) {
    const Variable& variable = (*variables_)[id];
    const bool keeps_name = variable.is_named && (is_model_ || position_ > 0);
    if (!keeps_name && variable.role == Role::Activation && activations_ == 0) return pool_.take("x");
    if (!keeps_name && variable.role == Role::Activation && position_ == 0) return pool_.take("other");
    if (!variable.hint.empty()) return pool_.take(variable.hint);
    for (const int operand : dying) {
      const Variable& old = (*variables_)[operand];
      const bool is_alike = !old.is_named && old.is_like(variable);
      if (is_alike && names_.contains(operand) && pool_.take_back(names_.at(operand))) return names_.at(operand);
    }
    if (variable.type.holds(DType::Bool)) return pool_.take("mask");
    return pool_.take(variable.role == Role::Activation ? "out" : "values");
  }

  Code spell_targets(const Statement& statement, const std::vector<int>& dying) {
    const Codes names = map(statement.targets, [&](int id) -> Code {
      if (!lifetimes_.is_read(id)) return "_";
      return names_.contains(id) ? names_.at(id) : bind(id, fresh_name(id, dying));
    });
    return names.size() > 4 ? tuple(names) : listed(names);
  }

  void print(const Statements& statements, int depth) {
    const std::size_t length = text.size();
    for (const Statement& statement : statements) print(statement, depth);
    if (text.size() == length) text += laid_out("pass", depth);
  }

  void print(const Statement& statement, int depth) {
    const Code code = replace_ids(statement.code, Mark::Variable, [&](int id) { return names_.at(id); });
    std::vector<int> dying = lifetimes_.ending_at(++position_);
    std::vector<int> overwritten;
    std::erase_if(dying, [&](int id) {
      if (contains(statement.targets, id)) overwritten.push_back(id);
      return !overwritten.empty() && overwritten.back() == id;
    });
    for (const int id : dying) release(id);
    const std::vector<int> operands = variables_in(statement.code);
    std::erase_if(dying, [&](int id) { return operands.empty() || id != operands[0]; });
    const Code targets = spell_targets(statement, dying);
    for (const int id : overwritten) release(id);

    if (statement.kind == Kind::Loop || statement.kind == Kind::Branch) {
      text += laid_out((targets.empty() ? code : fmt::format("for {} in {}", targets, code)) + ":", depth);
      print(statement.body, depth + 1);
      if (statement.body.empty()) return;
      for (const int id : lifetimes_.ending_at(++position_)) release(id);
    } else if (targets != code) {
      text += laid_out(targets.empty() || targets == "_" ? code : fmt::format("{} = {}", targets, code), depth);
    }
  }

  const Variables* variables_;
  Lifetimes lifetimes_;
  NamePool pool_;
  bool is_model_;
  std::unordered_map<int, std::string> names_;
  std::size_t position_ = 0;
  int activations_ = 0;
};

}  // namespace

Code structure_of(const Function& function) {
  std::unordered_map<int, std::size_t> numbers;
  const auto renumbered = [&](int id) {
    return fmt::format("${}", numbers.try_emplace(id, numbers.size()).first->second);
  };
  Code text = listed(map(function.parameters, renumbered));
  for (const Statement& outer : function.body) {
    walk(outer, [&](const Statement& statement) {
      text += "\n" + replace_ids(statement.code, Mark::Variable, renumbered);
      text += fmt::format(" {} {}", map(statement.targets, renumbered), statement.body.size());
    });
  }
  return text;
}

Code print_forward(Function function, Variables& variables, UniqueNames names, bool is_model) {
  for (const auto& [id, name] : function.result_names) {
    variables[id].hint = name;
    variables[id].is_named = true;
  }
  inline_short(function.body, function.parameters, variables);
  return Printer(function, variables, std::move(names), is_model).text;
}

}  // namespace graphmill::python
