#include "ops/control.h"

#include "backends/coreml/program/forms.h"
#include "ops/algebra.h"
#include "ops/coreml.h"
#include "ops/list.h"
#include "ops/shaping.h"

namespace graphmill::to_coreml {
namespace {

/// An empty constant may start a loop variable that grows, or be what one branch gives.
bool is_placeholder(const Value* value) { return value->constant() && is_empty(value); }

void check_blocks(const Op& op) {
  constexpr int deepest = 40;  // protobuf reads 100 levels of messages, and each block takes two
  int depth = 0;
  for (const Op* owner = &op; owner; owner = owner->parent()->owner()) ++depth;
  require(depth <= deepest, "Core ML cannot load branches and loops that are nested more than {} deep", deepest);
  for (const auto& block : op.blocks()) {
    for (const Value* value : joined(block->inputs(), block->outputs())) {
      if (!is_placeholder(value)) check_type(value->type());
    }
  }
}

void cond_form(Call& call) {
  call.need_rank(0, 0);
  check_blocks(*call);
  call.pass_all();
}

void loop_form(Call& call) {
  require(call->operand_count() > 0, "Core ML needs a loop variable");
  check_blocks(*call);
  const auto start = [](const Value* value) { return Call::Item(Call::Read{value, stored_type(value->dtype())}); };
  call.arguments.push_back({"loop_vars", map(call->operands(), start)});
}

/// Core ML has no lists of scalars, so a loop stacks vectors of one element in their place.
Exprs loop_that_stacks_vectors(Rewriter& op) {
  const Values outputs = op->block(0).outputs();
  Ints scalars = iota(1 + std::ssize(op->variadic_operands()), std::ssize(outputs));
  std::erase_if(scalars, [&](int64_t i) { return outputs[i]->rank() > 0; });
  if (scalars.empty()) return {};
  const auto body = [&](const Exprs& inputs) {
    Exprs next = op.inline_block(op->block(0), inputs, Builder::Names::Keep);
    for (const int64_t i : scalars) next[i] = reshaped(next[i], {1});
    return next;
  };
  Exprs results = op.build_all(ops::for_loop, op.operands(), {}, {body});
  for (const int64_t i : scalars) results[i - 1] = squeezed(results[i - 1], {1});
  return results;
}

/// The lists that one becomes: through the ops that read it, and out of its block.
Values successors(const Value& list) {
  Values next;
  for (const Op* user : list.users()) {
    for (std::size_t i = 0; i < user->result_count(); ++i) {
      if (user->is(ops::while_loop) ? user->operand(i) == &list : user->result(i).type().is_list())
        next.push_back(&user->result(i));
    }
  }
  const Block* block = list.producer()->parent();
  const Values outputs = block->owner() ? block->outputs() : Values();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == &list && !block->owner()->is(ops::for_loop)) next.push_back(&block->owner()->result(i));
  }
  return next;
}

/// Core ML must be told at the start what shapes a list is going to hold.
Type future_element(Value& list) {
  std::optional<Type> element;
  std::unordered_set<const Value*> seen{&list};
  for (Values open{&list}; !open.empty();) {
    const Value* current = open.back();
    open.pop_back();
    if (current->type().length() != 0)
      element = either(element.value_or(current->type().element()), current->type().element());
    for (Value* next : successors(*current)) {
      if (seen.insert(next).second) open.push_back(next);
    }
  }
  return element.value_or(Type(list.dtype(), Shape{1}));
}

Expr list_by_writes(Rewriter& op) {
  const Type element = future_element(op->result());
  const Ints sizes = map(element.shape(), [](const Dim& size) { return size.is_constant() ? size.value() : -1; });
  Expr list = op.build(ops::coreml::make_list, {0}, {{"dtype", element.dtype()}, {"elem_shape", sizes}});
  for (int64_t place = 0; const Expr& item : op.operands()) list = ops::coreml::list_write(list, place++, item);
  return list;
}

Expr insert_by_write(Rewriter& op) {
  require(!op["index"], "Core ML can add to a list only at its end");
  return ops::coreml::list_write(op["ls"], ops::list_length(op["ls"]), op["value"]);
}

Expr concat_by_gather(Rewriter& op) {
  const bool stacks = op->flag("new_axis");
  const int64_t axis = normal_axis(op->integer("axis"), op->rank() + (stacks ? 1 : 0));
  require(stacks || op->shape()[axis].is_global(),
          "Core ML can join the tensors of a list only if they have one shape");
  const bool has_known_length = stacks && op->result().shape()[axis].is_global();
  const Expr length = has_known_length ? size_value(op, op->result().shape()[axis]) : ops::list_length(op["ls"]);
  const Expr all = moved_axis(ops::coreml::list_gather(op["ls"], ops::range_1d(0, length, 1)), 0, axis);
  if (stacks) return all;
  return reshaped(all, joined(joined(sublist(all.shape(), 0, axis), {-1}), sublist(all.shape(), axis + 2)));
}

void make_list_form(Call& call) {
  call.pass_all();
  call.set("dynamic_length", true);
  call.set("dtype", stored_type(call->result().dtype()));
  std::vector<Call::Item> sizes;
  for (const int64_t size : call->ints("elem_shape")) {
    const std::string symbol = fmt::format("size_{}", sizes.size());
    sizes.push_back(size < 0 ? Call::Item(symbol) : Call::Item(Tensor::scalar(size, DType::Int32)));
  }
  call.arguments.push_back({"elem_shape", sizes});
}

void list_access_form(Call& call) {
  require(call->rank("index") == 0, "Core ML needs a scalar index");
  call.pass_all();
}

}  // namespace

void add_control_forms(Forms& forms) {
  forms.add({ops::cond}, cond_form);
  forms.add({ops::while_loop}, loop_form);
  forms.add({ops::coreml::make_list}, make_list_form);
  forms.add({ops::coreml::list_write, ops::list_read}, list_access_form);
  forms.add({ops::coreml::list_gather, ops::list_length}, &Call::pass_all);

  forms.add_lowering({ops::cond}, [](Rewriter& op) {
    return op->rank() > 0 ? op.rebuild({{"pred", reshaped(op["pred"], {})}}) : Exprs();
  });
  forms.add_lowering({ops::for_loop}, loop_that_stacks_vectors);
  forms.add_lowering({ops::make_list}, list_by_writes);
  forms.add_lowering({ops::list_insert}, insert_by_write);
  forms.add_lowering({ops::list_concat}, concat_by_gather);
  forms.add_lowering({ops::coreml::list_write, ops::list_read}, [](Rewriter& op) {
    return op->rank("index") > 0 ? op.rebuild({{"index", reshaped(op["index"], {})}}) : Exprs();
  });
}

}  // namespace graphmill::to_coreml
