#include "backends/coreml/size_probe.h"

#include "ir/infer.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/math.h"
#include "ops/shaping.h"

namespace graphmill::to_coreml {
namespace {

/// The last of the consecutive positions that a value holds, or unknown.
Dim last_position(const Value& value, int depth = 0) {
  constexpr int deepest = 16;
  const Op* op = value.producer();
  if (!op || depth > deepest || !is_integer(value.dtype()) || bit_width(value.dtype()) < 32) return Dim::unknown();
  if (op->is(ops::range_1d)) return op->operand("step")->scalar() == 1 ? op->elements("end")[0] - 1 : Dim::unknown();
  for (std::size_t i = 0; i < 2 && op->is(ops::add); ++i) {
    const Value& shift = *op->operand(i);
    if (product(shift.shape()) == 1) return last_position(*op->operand(1 - i), depth + 1) + shift.elements()[0];
  }
  const bool keeps_all = op->is(ops::reshape) || op->is(ops::squeeze) || op->is(ops::expand_dims) ||
                         op->is(ops::broadcast_to) || op->is(ops::tile) || op->is(ops::cast);
  return keeps_all ? last_position(*op->operand(0), depth + 1) : Dim::unknown();
}

/// As a table of positions does, for a sequence that is too long.
bool gathers_past_the_end(const Op& op) {
  try {
    return op.is(ops::gather) && surely_at_most(1, product(op.shape("indices"))) &&
           surely_at_most(op.shape()[op.axis()], last_position(*op.operand("indices")));
  } catch (const NotKnown&) {
    return false;
  }
}

}  // namespace

SizeProbe::SizeProbe(const Program& program) : copy_(clone(program)), input_types_(types_of(copy_.inputs())) {}

bool SizeProbe::surely_fails(const std::vector<Symbol>& narrowed) {
  const auto narrow = [&](const Dim& size) {
    const auto found = size.symbol() ? std::ranges::find(narrowed, size.symbol()->name, &Symbol::name) : narrowed.end();
    return found == narrowed.end() ? size : Dim(*found);
  };
  for (std::size_t i = 0; Value* input : copy_.inputs()) input->set_type(input_types_[i++].map_dims(narrow));
  for (Op& op : copy_.body()) {
    if (!op.blocks().empty()) continue;  // its ops may never run, and its own types hold at any size
    ++ops_inferred_;
    try {
      infer(copy_, op);
    } catch (const Error&) {
      return true;
    }
    if (gathers_past_the_end(op)) return true;
  }
  return false;
}

bool SizeProbe::is_spent() const {
  constexpr std::size_t most_ops = 1'000'000;
  return ops_inferred_ > most_ops;
}

}  // namespace graphmill::to_coreml
