#include "backends/coreml/weights.h"

#include "backends/coreml/steps.h"
#include "ops/algebra.h"
#include "ops/linear.h"
#include "ops/quantisation.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

constexpr int64_t smallest_weight = 2048;

bool is_single(const Expr& parameter) {
  return !parameter || (product(parameter.shape()) == 1 && parameter.rank() < 2);
}

bool is_narrow_table(const Expr& table) {
  return table.rank() > 1 && is_integer(table.dtype()) && bit_width(table.dtype()) <= 8;
}

/// dequantize(gather(table))  =>  gather(dequantize(table))
Expr gather_from_weight(Match& match) {
  const Expr table = match["table"];
  if (!is_narrow_table(table) || !is_single(match["scale"]) || !match->is_constant("zero_point") ||
      !is_single(match["zero"]))
    return {};
  return gathered(ops::dequantize(table, match["scale"], match["zero"]), match["rows"], match.op("picked").axis());
}

/// Any other large table of bytes goes through float16, which holds them all.
Expr gather_through_floats(Match& match) {
  const Expr table = match["table"];
  if (!is_narrow_table(table) || table->constant()->size() <= smallest_weight) return {};
  const Expr floats = ops::dequantize(table, match.scalar(1, DType::Float16));
  return cast_to(gathered(floats, match["rows"], match->axis()), table.dtype());
}

/// The sums of an integer product are far past float16, but those of the numbers that the integers stand for are not.
Expr product_of_reals(Match& match) {
  const Expr weight = match["w"];
  const Expr scale = match["w_scale"];
  const DType dtype = match->dtype();
  if (weight.rank() != 2 || scale.rank() > 1 || !is_single(match["x_scale"]) || !is_single(match["x_zero"]) ||
      !is_float(dtype) || match->result().shape() != match["sums"].shape())
    return {};
  Expr zero = match["w_zero"];
  if (zero && (!zero->constant() || zero.rank() > 1)) return {};
  const Shape channels = zero ? broadcast(scale.shape(), zero.shape()) : scale.shape();
  if (zero) zero = expanded(zero, channels);
  const Expr steps = cast_to(match["x"], dtype);
  const Expr real = (match["x_zero"] ? steps - cast_to(match["x_zero"], dtype) : steps) * match["x_scale"];
  return ops::matmul(real, ops::dequantize({weight, expanded(scale, channels), zero}, {{"axis", 1}}));
}

void warn_of_expansion(const Program& program, const Context& context) {
  std::map<std::string, std::pair<int64_t, int64_t>> expanded;  // by objection: how many, and their stored bytes
  program.body().walk([&](const Op& op) {
    if (!op.def().decompresses || !is_stored(op.result()) ||
        element_count(fixed(op.result().shape())) <= smallest_weight)
      return;
    const Objection objection = catch_objection([&] { return context.objection(op); });
    if (objection.empty()) return;
    auto& [count, bytes] = expanded[objection.text()];
    ++count;
    for (const Value* part : op.operands()) bytes += part && part->constant() ? part->constant()->packed_size() : 0;
  });
  for (const auto& [objection, total] : expanded) {
    context.log.warn("{} of {} will be stored at full size: {}", counted(total.first, "compressed weight"),
                     human_bytes(total.second), objection);
  }
}

}  // namespace

bool keep_weights_compressed(Program& program, const Context& context) {
  bool changed =
      apply_everywhere(program, {{"dequantize(picked: gather($table, rows), $scale, zero)", gather_from_weight}});
  if (target_of(context) >= Target::IOS16)
    changed |= apply_everywhere(program, {{"gather($table, rows)", gather_through_floats}});
  if (context.flags.text("precision") == "float16" || is_network(target_of(context))) {
    changed |= apply_everywhere(
        program,
        {{"mul(cast(sums: integer_matmul(x, $w, x_zero, w_zero)), mul*(x_scale, $w_scale))", product_of_reals}});
  }
  warn_of_expansion(program, context);
  return changed;
}

}  // namespace graphmill::to_coreml
