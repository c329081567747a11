#include "backends/python/outline/reroll.h"

#include <span>

namespace graphmill::python {
namespace {

using Kind = Statement::Kind;
using Ids = std::vector<int>;

/// Consecutive statements that call each item of a list on the result of the one before.
struct Chain {
  int list;
  int input;
  int output;
  Code other_arguments;  // the same in every call: "" or ", mask"
  Kind kind;
};

/// How often each variable is read.
Ids count_reads(const Statements& statements, std::size_t variable_count) {
  Ids reads(variable_count);
  for (const Statement& outer : statements) {
    walk(outer, [&](const Statement& statement) {
      for (const int id : variables_in(statement.code)) ++reads[id];
    });
  }
  return reads;
}

/// The text after the first argument, if the statement is `target = item(input, ...)` with no further call in it.
std::optional<Code> other_arguments(const Statement& statement, int item, int input) {
  const Code start = member_code(item) + "(" + variable_code(input);
  const Code& code = statement.code;
  if (statement.targets.size() != 1 || !code.starts_with(start) || !code.ends_with(')')) return std::nullopt;
  const Code rest = code.substr(start.size(), code.size() - start.size() - 1);
  return rest.empty() || (rest.starts_with(", ") && !contains(rest, '(')) ? std::optional(rest) : std::nullopt;
}

/// A list of several items, whose numbers have no gaps.
bool is_whole_list(const Members& members, int id) {
  const Ids& items = members[id].children;
  return members[id].is_list() && items.size() >= 2 && members.index_of(items.back()) == std::ssize(items) - 1;
}

/// The chain that `statements` start with. Nothing else may read the values between its calls.
std::optional<Chain> match_chain(std::span<const Statement> statements, const Members& members, const Ids& reads) {
  const Statement& first = statements.front();
  const Ids callees = marked_ids(first.code, Mark::Member);
  const Ids operands = variables_in(first.code);
  if (!first.body.empty() || callees.size() != 1 || operands.empty()) return std::nullopt;

  const int list = members[callees[0]].parent;
  const Ids& items = members[list].children;
  if (!is_whole_list(members, list) || items.size() > statements.size()) return std::nullopt;

  const std::optional<Code> others = other_arguments(first, items[0], operands[0]);
  if (!others) return std::nullopt;
  for (std::size_t i = 1; i < items.size(); ++i) {
    const int previous = statements[i - 1].targets[0];
    if (reads[previous] != 1 || other_arguments(statements[i], items[i], previous) != others) return std::nullopt;
  }
  return Chain{list, operands[0], statements[items.size() - 1].targets[0], *others, first.kind};
}

Statements as_one_call(const Chain& chain, Members& members) {
  members[chain.list].kind = Members::Kind::Sequence;
  return {Statement{invocation(member_code(chain.list), {variable_code(chain.input)}), {chain.output}, chain.kind}};
}

Statements as_loop(const Chain& chain, Variables& variables) {
  const int layer = static_cast<int>(variables.size());
  variables.push_back({"layer", true});
  const Code call = fmt::format("{}({}{})", variable_code(layer), variable_code(chain.output), chain.other_arguments);
  const Statement start{variable_code(chain.input), {chain.output}};
  const Statement step{call, {chain.output}, Kind::Effect};
  return {start, Statement{member_code(chain.list), {layer}, Kind::Loop, {step}}};
}

}  // namespace

void reroll(Statements& statements, Members& members, Variables& variables) {
  const Ids reads = count_reads(statements, variables.size());
  Statements rolled;
  for (std::span rest(statements); !rest.empty();) {
    if (const std::optional<Chain> chain = match_chain(rest, members, reads)) {
      const bool is_sequence = chain->other_arguments.empty();
      rolled = joined(std::move(rolled), is_sequence ? as_one_call(*chain, members) : as_loop(*chain, variables));
      rest = rest.subspan(members[chain->list].children.size());
    } else {
      rolled.push_back(std::move(rest.front()));
      rest = rest.subspan(1);
    }
  }
  statements = std::move(rolled);
}

}  // namespace graphmill::python
