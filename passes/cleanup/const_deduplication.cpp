#include <map>

#include "ir/weight_names.h"
#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "pipeline/pass.h"
#include "rewrite/transposed_twins.h"
#include "tensor/constant_pool.h"

namespace graphmill::passes {
namespace {

bool keeps_parameters(const Context& context) { return context.flags.flag("keep-parameters"); }

/// The product `op`, reading the transpose of `original` where it read `copy`. The transpose stays an op.
Exprs product_with(Rewriter& op, const Value& copy, Value& original, bool has_transpose_op) {
  const bool is_left = op->operand(0) == &copy;
  const bool is_linear = op->is(ops::linear);
  const std::string flag = is_left ? "transpose_x" : "transpose_y";
  const bool is_turned = is_linear || op->flag(flag);
  Value* matrix =
      has_transpose_op ? &op.add_op(ops::transpose, {&original}, {{"perm", Ints{1, 0}}}).result() : &original;
  const bool turns = is_turned == has_transpose_op;
  if (is_linear) return affine(ops::matmul({op["x"], matrix}, {{flag, turns}}), {}, op["bias"]);
  return op.rebuild({{is_left ? "x" : "y", matrix}}, {{flag, turns}});
}

/// Only if nothing but products reads `copy`.
bool read_transposed(Program& program, const Context& context, const Value& copy, Value& original) {
  const std::vector<Op*> users = copy.users();
  const auto multiplies = [&](const Op* user) {
    return user->is(ops::matmul) ? user->operand(0) != user->operand(1)
                                 : user->is(ops::linear) && user->operand(0) != &copy;
  };
  if (copy.is_block_output() || !std::ranges::all_of(users, multiplies)) return false;
  bool changed = false;
  for (Op* user : users) {
    changed |= std::ranges::any_of(std::array{false, true}, [&](bool has_transpose_op) {
      Rewriter op(program, *user);
      return attempt_legally(op, context, [&] { return product_with(op, copy, original, has_transpose_op); })
          .has_value();
    });
  }
  return changed;
}

bool merge_transposes(Program& program, const Context& context, Values constants) {
  std::erase_if(constants, [](const Value* value) { return !value->is_used(); });
  // An exporter's copy of a parameter is no parameter of its own.
  const auto read_for = [&](Value& copy, Value& original) {
    const bool may_go = !keeps_parameters(context) || (is_parameter(original) && !is_parameter(copy));
    return may_go && read_transposed(program, context, copy, original);
  };
  bool changed = false;
  for (const auto& [tall, wide] : transposed_twins(constants)) {
    if (tall->is_used() && wide->is_used()) changed |= read_for(*wide, *tall) || read_for(*tall, *wide);
  }
  return changed;
}

bool merge_equal_constants(Program& program, const Settings& options, const Context& context) {
  Values constants = program.constants();
  std::erase_if(constants,
                [&](const Value* value) { return value->constant()->size() < options.integer("const_threshold"); });
  if (keeps_parameters(context)) return merge_transposes(program, context, constants);
  std::map<std::pair<DType, Ints>, Values> by_type;
  for (Value* value : constants) by_type[{value->dtype(), value->constant()->shape()}].push_back(value);
  bool changed = false;
  for (const auto& [type, values] : by_type) {
    ConstantPool<Value*> pool(values.size() > 1);
    for (Value* value : values) {
      Value* first = pool.intern(*value->constant(), [&] { return value; });
      if (first == value) continue;
      value->replace_uses_with(*first);
      changed = true;
    }
  }
  return merge_transposes(program, context, constants) || changed;
}

}  // namespace

/// f(w1), g(w2)  =>  f(w1), g(w1), where w1 and w2 have the same bits. Only constants that agree in their type and in
/// a few elements are compared.
///
/// gather(w), matmul(x, a copy of transpose(w))  =>  gather(w), matmul(x, w, transpose_y)
Pass const_deduplication() {
  return {"const_deduplication",
          "Stores equal constants once.",
          {{"const_threshold", 100, "The fewest elements that a constant must have."}},
          merge_equal_constants};
}

}  // namespace graphmill::passes
