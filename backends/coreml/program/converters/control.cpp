#include "ops/control.h"

#include "backends/coreml/forms.h"
#include "backends/coreml/program/converters.h"
#include "lower/loops.h"
#include "lower/shapes.h"
#include "ops/algebra.h"
#include "ops/coreml.h"
#include "ops/list.h"
#include "ops/shaping.h"

namespace graphmill::to_coreml {
namespace {

using namespace lowering;

void check_blocks(const Op& op) {
  constexpr int deepest = 40;  // protobuf reads 100 levels of messages, and each block takes two
  int depth = 0;
  for (const Op* owner = &op; owner; owner = owner->parent()->owner()) ++depth;
  object_unless(depth <= deepest, "Core ML cannot load branches and loops that are nested more than {} deep", deepest);
  for (const auto& block : op.blocks()) {
    for (const Value* value : joined(block->inputs(), block->outputs())) {
      if (!is_placeholder(value)) check_type(value->type());
    }
  }
}

void convert_cond(MilCall& call) {
  call.need_rank(0, 0);
  check_blocks(*call);
  call.pass_all();
}

void convert_loop(MilCall& call) {
  object_unless(call->operand_count() > 0, "Core ML needs a loop variable");
  check_blocks(*call);
  const auto start = [](const Value* value) {
    return MilCall::Item(MilCall::Read{value, stored_type(value->dtype())});
  };
  call.arguments.push_back({"loop_vars", map(call->operands(), start)});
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
  object_unless(!op["index"], "Core ML can add to a list only at its end");
  return ops::coreml::list_write(op["ls"], ops::list_length(op["ls"]), op["value"]);
}

Expr concat_by_gather(Rewriter& op) {
  const bool stacks = op->flag("new_axis");
  const int64_t axis = normal_axis(op->integer("axis"), op->rank() + (stacks ? 1 : 0));
  object_unless(stacks || op->shape()[axis].is_global(),
                "Core ML can join the tensors of a list only if they have one shape");
  const bool has_known_length = stacks && op->result().shape()[axis].is_global();
  const Expr length = has_known_length ? size_value(op, op->result().shape()[axis]) : ops::list_length(op["ls"]);
  const Expr all = moved_axis(ops::coreml::list_gather(op["ls"], ops::range_1d(0, length, 1)), 0, axis);
  if (stacks) return all;
  return reshaped(all, joined(joined(sublist(all.shape(), 0, axis), {-1}), sublist(all.shape(), axis + 2)));
}

void convert_make_list(MilCall& call) {
  call.pass_all();
  call.set("dynamic_length", true);
  call.set("dtype", stored_type(call->result().dtype()));
  std::vector<MilCall::Item> sizes;
  for (const int64_t size : call->ints("elem_shape")) {
    const std::string symbol = fmt::format("size_{}", sizes.size());
    sizes.push_back(size < 0 ? MilCall::Item(symbol) : MilCall::Item(Tensor::scalar(size, DType::Int32)));
  }
  call.arguments.push_back({"elem_shape", sizes});
}

void convert_list_access(MilCall& call) {
  object_unless(call->rank("index") == 0, "Core ML needs a scalar index");
  call.pass_all();
}

}  // namespace

void add_control_converters(MilConverters& converters) {
  converters.add({ops::cond}, convert_cond);
  converters.add({ops::while_loop}, convert_loop);
  converters.add({ops::coreml::make_list}, convert_make_list);
  converters.add({ops::coreml::list_write, ops::list_read}, convert_list_access);
  converters.add({ops::coreml::list_gather, ops::list_length}, &MilCall::pass_all);

  LoweringTable& lowerings = converters.lowerings;
  lowerings.add({ops::cond}, [](Rewriter& op) { return with_scalar_operand(op, "pred"); });
  lowerings.add({ops::for_loop}, stack_vectors_for_scalars);  // Core ML has no lists of scalars
  lowerings.add({ops::make_list}, list_by_writes);
  lowerings.add({ops::list_insert}, insert_by_write);
  lowerings.add({ops::list_concat}, concat_by_gather);
  lowerings.add({ops::coreml::list_write, ops::list_read},
                [](Rewriter& op) { return with_scalar_operand(op, "index"); });
}

}  // namespace graphmill::to_coreml
