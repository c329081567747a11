#include "backends/coreml/program/devices.h"

#include "backends/coreml/steps.h"
#include "backends/coreml/weights.h"
#include "ops/algebra.h"
#include "ops/linear.h"
#include "ops/quantisation.h"
#include "rewrite/interface.h"
#include "support/brief_log.h"
#include "support/hash_map.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

/// Apple's own compressor makes neither a vector nor an output.
Exprs expand_odd_weight(Rewriter& op) {
  if (!op->def().decompresses || !is_stored(op->result())) return {};
  if (op->result().rank() > 1 && !op->result().is_block_output()) return {};
  return op.constant(decompressed(op->result()));
}

Expr gather_as_slice(Match& match) {
  const Expr x = match["x"];
  const Expr index = match["index"];
  if (!is_float(x.dtype()) || !index->scalar() || x->constant()) return {};
  const int64_t axis = match->axis();
  const int64_t at = match->ints("indices")[0];
  if (at < -1 && !x.dim(axis).is_constant()) return {};  // Core ML's type rule would lose the size of that slice
  const Expr slice = sliced(x, axis, at, at == -1 ? to_the_end : at + 1);
  if (slice.dim(axis) != 1) return {};
  return index.rank() == 0 ? squeezed(slice, {axis}) : unsqueezed(slice, iota(axis + 1, axis + index.rank()));
}

Rewrite gathers_as_slices() { return {"gather(x, $index)", gather_as_slice}; }

/// A matrix that is constant or quantised, transposed in that form. Empty for any other.
Expr turned_weight(const Expr& weight) {
  if (weight->constant()) return transposed(weight, {1, 0});
  const Op* op = weight.made_by(ops::dequantize);
  if (!op || !op->operand(0)->has_one_use()) return {};
  const Exprs parts = map(weight.builder().use(op->operands()),
                          [](const Expr& part) { return part && part.rank() == 2 ? transposed(part, {1, 0}) : part; });
  const int64_t axis = op->constant("scale").size() == 1 ? 0 : 1 - op->axis();
  return ops::dequantize.all(Operands(parts), updated(op->attributes(), {{"axis", axis}}))[0];
}

/// Whether `weight` is the matrix of a product that `linear` can compute. An outer product is no layer.
bool suits_linear(const Op& op, const Value& weight) {
  return op.is(ops::matmul) && op.operand("y") == &weight && op.operand("x") != &weight && is_stored(weight) &&
         is_float(op.dtype()) && weight.rank() == 2 && op.rank() <= 3 && !op.flag("transpose_x") &&
         op.type().dim(-1) != 1;
}

bool use_linear_layers(Program& program, const Context& context) {
  HashMap<std::pair<const Value*, const Block*>, Value*> turned;
  const auto as_linear = [&](Match& match) -> Exprs {
    const Expr weight = match["w"];
    if (!suits_linear(*match, *weight)) return {};
    if (match->flag("transpose_y")) return ops::linear(match["x"], weight);
    Value*& known = turned[{weight.get(), weight->constant() ? nullptr : match->parent()}];
    if (!known || (known->producer() && !known->producer()->parent())) {
      // A weight that is also read as it lies would be stored twice.
      const auto turns = [&](const Op* user) {
        return suits_linear(*user, *weight) && !user->flag("transpose_y") &&
               (weight->constant() || user->parent() == match->parent());
      };
      if (weight->is_block_output() || !std::ranges::all_of(weight->users(), turns)) return {};
      known = turned_weight(weight).get();
    }
    return known ? ops::linear(match["x"], match.use(known)) : Expr();
  };
  return apply_legally(program, context, {{"matmul(x, w)", as_linear}});
}

bool is_int8(const Value& port) { return port.type().is_tensor() && port.dtype() == DType::Int8; }

/// Older targets have no int8 ports to begin with.
bool settle_int8_ports(Program& program, const Context& context) {
  if (target_of(context) < Target::IOS26) return false;
  const bool widens = context.flags.flag("int32-ports");
  Texts ports;
  for (const auto& [name, value] : program.outputs()) {
    if (!is_int8(*value)) continue;
    ports.push_back("output " + quote(name));
    if (widens) retype_output(program, name, DType::Int32);
  }
  for (Value* input : program.inputs()) {
    if (!is_int8(*input)) continue;
    ports.push_back("input " + quote(input->name));
    if (!widens) continue;
    retype_input(program, *input, DType::Int32);
    program.input_ranges.try_emplace(input->name, Dim::Bounds{INT8_MIN, INT8_MAX});
  }
  const auto warning = [](const std::string& port) {
    return fmt::format("the {} is int8, which is reported to fail on devices; --int32-ports makes it int32", port);
  };
  if (!widens) log_briefly(map(ports, warning), context.log, Log::Level::Warning);
  return widens && !ports.empty();
}

}  // namespace

std::vector<Setting> device_flags() {
  return {
      {"native-attention", false, "From iOS18, write Core ML's own attention op, which some devices get wrong"},
      {"int32-ports", false, "From iOS26, make int8 inputs and outputs int32, as older targets do"},
      {"float16-ports", false, "From iOS16, take and give arrays of float16, which spares a conversion on each call"}};
}

bool avoid_device_faults(Program& program, const Context& context) {
  const bool wants_native = context.flags.flag("native-attention");
  if (wants_native && target_of(context) < Target::IOS18)
    context.log.warn("--native-attention does nothing without --target iOS18");
  bool changed = settle_int8_ports(program, context);
  changed |= rewrite_each(program, [&](Rewriter& op) {
    const bool spells = op->is(ops::scaled_dot_product_attention) && !wants_native;
    return spells ? op->def().decompose(op) : expand_odd_weight(op);
  });
  // A negative index on a flexible axis is no longer a constant after `legalise`.
  return apply_everywhere(program, {gathers_as_slices()}) || changed;
}

bool prefer_device_forms(Program& program, const Context& context) {
  const bool changed = use_linear_layers(program, context);
  return apply_legally(program, context, {gathers_as_slices()}) || changed;
}

}  // namespace graphmill::to_coreml
