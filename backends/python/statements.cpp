#include "backends/python/statements.h"

#include "ops/control.h"
#include "ops/debug.h"
#include "support/text.h"

namespace graphmill::python {
namespace {

using Kind = Statement::Kind;
using Ids = std::vector<int>;

Codes tensors(Emitter& emitter, const Values& values) {
  return map(values, [&](const Value* value) { return emitter.tensor(*value); });
}

/// Paddle Inference takes over the memory of what a loop starts with, so a weight is copied.
Codes starting_values(RuleContext& op) {
  return map(tensors(op.emitter(), op->variadic_operands()), [](const Code& start) {
    return start.starts_with(static_cast<char>(Mark::Member)) ? fill("{}.clone()", {start}) : start;
  });
}

/// As if all at once: one at a time, unless a value is among the targets.
void assign_all(Emitter& emitter, const Ids& targets, const Codes& values) {
  std::vector<Statement> assignments;
  const std::set<int> assigned(targets.begin(), targets.end());
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (values[i] == variable_code(targets[i])) continue;
    const bool is_target = std::ranges::any_of(variables_in(values[i]), [&](int id) { return assigned.contains(id); });
    assignments.push_back({is_target ? emitter.let(values[i], {.hint = "previous"}) : values[i], {targets[i]}});
  }
  for (Statement& assignment : assignments) emitter.add(std::move(assignment));
}

/// The variables that control flow assigns, named after the first of these values that has a name of its own.
Ids merged_variables(Emitter& emitter, const std::vector<Values>& aliases) {
  Ids ids;
  for (std::size_t i = 0; i < aliases[0].size(); ++i) {
    Variable variable{.type = aliases[0][i]->type()};
    for (const Values& values : aliases) {
      const std::string name = values[i]->name.substr(0, values[i]->name.find('.'));
      if (variable.hint.empty() && is_chosen_name(name)) variable.hint = to_name(name);
    }
    if (variable.hint.empty()) variable.hint = aliases.size() > 1 ? "state" : "result";
    variable.is_named = true;
    if (variable.type.is_tensor() && is_float(variable.type.dtype())) variable.role = Variable::Role::Activation;
    ids.push_back(emitter.declare(std::move(variable)));
    for (const Values& values : aliases) emitter.set_variable(*values[i], ids.back());
  }
  return ids;
}

void write_cond(RuleContext& op) {
  Emitter& emitter = op.emitter();
  const Ids results = merged_variables(emitter, {op->results()});
  const Codes headers{"if " + emitter.condition(*op->operand(0)), "else"};
  for (const std::size_t branch : {0, 1}) {
    emitter.nest({.code = headers[branch], .kind = Kind::Branch}, [&] {
      emitter.write(op->block(branch));
      assign_all(emitter, results, tensors(emitter, op->block(branch).outputs()));
    });
  }
}

void write_loop(RuleContext& op, Statement header, const std::function<void()>& write_body) {
  constexpr int deepest_loop = 19;
  int depth = 0;
  for (const Op* outer = &*op; outer; outer = outer->parent()->owner()) depth += outer->is(ops::cond) ? 0 : 1;
  require(depth <= deepest_loop, "Python cannot nest more than {} loops", deepest_loop);
  header.kind = Kind::Loop;
  op.emitter().nest(std::move(header), write_body);
}

void write_if(Emitter& emitter, const Code& condition, const Code& statement) {
  emitter.nest({.code = "if " + condition, .kind = Kind::Branch},
               [&] { emitter.add({.code = statement, .kind = Kind::Effect}); });
}

void write_while(RuleContext& op) {
  Emitter& emitter = op.emitter();
  const Ids state = merged_variables(emitter, {op->block(1).inputs(), op->block(0).inputs(), op->results()});
  assign_all(emitter, state, starting_values(op));
  write_loop(op, {"while True"}, [&] {
    emitter.write(op->block(0));
    write_if(emitter, fill("not {}", {emitter.condition(*op->block(0).outputs()[0])}), "break");
    emitter.write(op->block(1));
    assign_all(emitter, state, tensors(emitter, op->block(1).outputs()));
  });
}

/// A list that may be empty, as one tensor.
Code stacked(RuleContext& op, const Code& items, const Value& result) {
  Code stack = op("{lib}.stack({})", {items});
  if (result.type().has_rank() && surely_at_most(1, result.shape()[0])) return stack;
  const Shape shape = result.type().has_rank() ? result.shape() : Shape{0};
  const Ints sizes = map(shape, [](const Dim& size) { return size.is_constant() ? size.value() : 0; });
  return op("{} if {} else {lib}.zeros({}, {})",
            {stack, items, attribute_literal(sizes), op.emitter().placement(result.dtype())});
}

void write_for(RuleContext& op) {
  Emitter& emitter = op.emitter();
  const Block& body = op->block(0);
  const int64_t carried = std::ssize(op->variadic_operands());
  const Value& iteration = *body.inputs()[0];
  const Values stacks = sublist(op->results(), carried);
  const Ids state = merged_variables(emitter, {sublist(body.inputs(), 1), sublist(op->results(), 0, carried)});
  assign_all(emitter, state, starting_values(op));
  const Codes lists = map(stacks, [&](const Value*) { return emitter.let("[]", {"steps", true}); });

  const bool may_stop = !ops::runs_every_trip(*op);
  const bool is_bounded = op->has("trips") && op->operand("trips")->scalar().value_or(0) < 0x1p62;
  const bool counts = is_bounded || iteration.is_used();
  const int goes_on = emitter.declare({"goes_on", true});
  if (may_stop) emitter.add({op->has("condition") ? emitter.condition(*op->operand("condition")) : "True", {goes_on}});
  const int counter = emitter.declare({"i", true});
  Statement header{is_bounded ? op("range({#trips})") : "itertools.count()", {counter}};
  if (!counts) header = {may_stop ? "while " + variable_code(goes_on) : "while True"};

  write_loop(op, header, [&] {
    if (may_stop && counts) write_if(emitter, "not " + variable_code(goes_on), "break");
    if (counts) emitter.set_numbers(iteration, {variable_code(counter)});
    emitter.write(body);
    const Codes slices = tensors(emitter, sublist(body.outputs(), 1 + carried));
    for (std::size_t i = 0; i < lists.size(); ++i)
      emitter.add({.code = fill("{}.append({})", {lists[i], slices[i]}), .kind = Kind::Effect});
    if (may_stop) emitter.add({emitter.condition(*body.outputs()[0]), {goes_on}});
    assign_all(emitter, state, tensors(emitter, sublist(body.outputs(), 1, 1 + carried)));
  });
  for (std::size_t i = 0; i < lists.size(); ++i)
    emitter.add({stacked(op, lists[i], *stacks[i]), {emitter.variable_of(*stacks[i])}});
}

Code of_model(std::string_view attribute) { return fmt::format("{}.{}", member_code(Members::root), attribute); }

/// The message of a `print` or an `assert`, and what it shows of each tensor.
Codes shown(RuleContext& op) {
  const int64_t most = op->integer("summarize");
  const Codes parts = map(tensors(op.emitter(), op->variadic_operands()), [&](const Code& tensor) {
    return op.use("shown", {most < 0 ? tensor : fill("{}.flatten()[:{}]", {tensor, std::to_string(most)})});
  });
  return op->text("message").empty() ? parts : joined({string_literal(printable(op->text("message")))}, parts);
}

void write_print(RuleContext& op) { op.emitter().assign(*op, invocation("print", shown(op))); }

void write_assert(RuleContext& op) {
  const Codes parts = shown(op);
  op.emitter().assign(*op, op("assert {condition}.all(), {}", {parts.size() > 1 ? tuple(parts) : listed(parts)}));
}

void write_summary(RuleContext& op) {
  op.emitter().writes_summaries = true;
  write_if(op.emitter(), of_model("writer") + " is not None",
           op.use(op->name(), {of_model("writer"), of_model("step")}));
}

void write_hook(RuleContext& op) {
  op.emitter().hooks.insert(op->text("function"));
  op.emitter().assign(*op, invocation(op->name(), {op["x"], of_model("functions"), op("{function}")}));
}

void write_opaque(RuleContext& op) {
  Emitter& emitter = op.emitter();
  Codes arguments = map(op->operands(), [&](const Value* value) { return value ? emitter.tensor(*value) : "None"; });
  Codes oddly_named;
  for (const auto& [name, value] : op->attributes()) {
    if (is_identifier(name) && !is_keyword(name) && !name.starts_with("__")) {
      arguments.push_back(keyword(name, attribute_literal(value)));
    } else {
      oddly_named.push_back(string_literal(name) + ": " + attribute_literal(value));
    }
  }
  if (!oddly_named.empty()) arguments.push_back("**{" + listed(oddly_named) + "}");
  emitter.custom_ops.insert(op->name());
  emitter.assign(*op, invocation(fill("{}[{}]", {of_model("functions"), string_literal(op->name())}), arguments));
}

}  // namespace

StatementRule statement_rule(const Op& op) {
  if (op.def().is_opaque()) return write_opaque;
  if (op.is(ops::cond)) return write_cond;
  if (op.is(ops::while_loop)) return write_while;
  if (op.is(ops::for_loop)) return write_for;
  if (op.is(ops::print)) return write_print;
  if (op.is(ops::assert_)) return write_assert;
  if (op.is(ops::insert_gradient_of) || op.is(ops::hook_backward)) return write_hook;
  const std::array summaries{&ops::scalar_summary, &ops::image_summary, &ops::tensor_summary, &ops::histogram_summary};
  return contains(summaries, &op.def()) ? write_summary : nullptr;
}

}  // namespace graphmill::python
