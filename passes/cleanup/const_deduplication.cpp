#include <map>

#include "ir/weight_names.h"
#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "pipeline/pass.h"
#include "tensor/constant_pool.h"
#include "tensor/deferred.h"

namespace graphmill::passes {
namespace {

using ConstantsByType = std::map<std::pair<DType, Ints>, Values>;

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

/// A language model's last layer is often the transpose of its table of embeddings.
bool merge_transposes(Program& program, const Context& context, const ConstantsByType& by_type) {
  constexpr int64_t smallest_table = 1 << 12;
  bool changed = false;
  for (const auto& [type, values] : by_type) {
    const auto& [dtype, shape] = type;
    // Of each pair, the matrix with fewer rows is the cheaper to read transposed.
    if (shape.size() != 2 || shape[0] < shape[1] || element_count(shape) < smallest_table) continue;
    const auto others = by_type.find({dtype, {shape[1], shape[0]}});
    if (others == by_type.end()) continue;
    ConstantPool<Value*> turned;
    std::map<const Constant::Source*, Value*> by_source;  // a transpose that was only folded needs no comparing
    for (Value* other : others->second) {
      if (!other->is_used()) continue;
      turned.intern(deferred::transposed(*other->constant(), {1, 0}), [&] { return other; });
      by_source[&other->constant()->source()] = other;
    }
    for (Value* value : values) {
      if (!value->is_used()) continue;
      const Constant turned_back = deferred::transposed(*value->constant(), {1, 0});
      const auto known = by_source.find(&turned_back.source());
      Value* twin =
          known != by_source.end() ? known->second : turned.intern(*value->constant(), [] { return nullptr; });
      if (!twin || twin == value || !twin->is_used()) continue;
      // An exporter's copy of a parameter is no parameter of its own.
      const auto read_for = [&](Value& copy, Value& original) {
        const bool may_go = !keeps_parameters(context) || (is_parameter(original) && !is_parameter(copy));
        return may_go && read_transposed(program, context, copy, original);
      };
      changed |= read_for(*twin, *value) || read_for(*value, *twin);
    }
  }
  return changed;
}

bool merge_equal_constants(Program& program, const Settings& options, const Context& context) {
  ConstantsByType by_type;
  for (Value* value : program.constants()) {
    if (value->constant()->size() >= options.integer("const_threshold"))
      by_type[{value->dtype(), value->constant()->shape()}].push_back(value);
  }
  if (keeps_parameters(context)) return merge_transposes(program, context, by_type);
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
  return merge_transposes(program, context, by_type) || changed;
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
