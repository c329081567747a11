#include "backends/python/outline/outline.h"

#include "backends/python/outline/regions.h"
#include "backends/python/outline/reroll.h"
#include "backends/python/outline/signature.h"

namespace graphmill::python {
namespace {

/// Moves the statements of one function into those of its regions.
struct Extractor {
  /// The region's statements, with a call in place of each callee's.
  Statements body_of(const Region& region) {
    Statements body;
    int next = region.span.begin;
    for (const Region& callee : region.callees) {
      move_to(body, {next, callee.span.begin});
      body.push_back(extract(callee));
      next = callee.span.end;
    }
    move_to(body, {next, region.span.end});
    return body;
  }

  /// Makes the region's function, and returns the call of it.
  Statement extract(const Region& region) {
    const Signature signature = signature_of(statements, region.span, variables, liveness);
    Function function{signature.parameters, joined(signature.prologue, body_of(region))};
    if (!signature.results.empty()) function.body.push_back(return_of(map(signature.results, variable_code)));
    functions[region.module] = std::move(function);
    return {.code = invocation(member_code(region.module), map(signature.parameters, variable_code)),
            .targets = signature.results,
            .kind = signature.is_pure ? Statement::Kind::Pure : Statement::Kind::Effect};
  }

  void move_to(Statements& body, Span span) {
    std::move(statements.begin() + span.begin, statements.begin() + span.end, std::back_inserter(body));
  }

  Statements statements;
  const Variables& variables;
  const Liveness& liveness;
  std::map<int, Function>& functions;
};

}  // namespace

std::map<int, Function> outline(Function whole, Members& members, Variables& variables) {
  remove_unread(whole.body);
  hoist_shared(whole.body, variables);
  const Liveness liveness(whole, variables);
  const Region root = find_regions(whole.body, members, liveness);

  std::map<int, Function> functions;
  whole.body = Extractor{std::move(whole.body), variables, liveness, functions}.body_of(root);
  functions[Members::root] = std::move(whole);
  for (auto& [module, function] : functions) reroll(function.body, members, variables);
  return functions;
}

}  // namespace graphmill::python
