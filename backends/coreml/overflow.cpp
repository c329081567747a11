#include "backends/coreml/overflow.h"

#include "backends/coreml/interface.h"
#include "formats/coreml/assumptions.h"
#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

using Defs = std::vector<const OpDef*>;
using Role = OperandSpec::Role;

/// What the storage keeps of an element that it cannot hold. One that it can hold is always right.
struct Kept {
  bool order = true;              // it is held as the nearest value of the storage, as constants are
  bool low_bits = true;           // it is right modulo 2^32, as sums and products are in int32
  const Value* source = nullptr;  // where it outgrew the storage; null if it never does
};

Kept both(const Kept& a, const Kept& b) {
  return {a.order && b.order, a.low_bits && b.low_bits, a.source ? a.source : b.source};
}

bool is_comparison(const Op& op) {
  return contains(Defs{&ops::equal, &ops::not_equal, &ops::less, &ops::less_equal, &ops::greater, &ops::greater_equal},
                  &op.def());
}

bool picks_extreme(const Op& op) {
  return contains(Defs{&ops::minimum, &ops::maximum, &ops::reduce_min, &ops::reduce_max}, &op.def());
}

/// Whether the low bits of its result follow from those of its operands.
bool is_modular(const Op& op) {
  if (op.is(ops::cast)) return is_integer(op.dtype()) && is_integer(op.result().dtype());
  return contains(Defs{&ops::add, &ops::sub, &ops::mul, &ops::square, &ops::matmul, &ops::cumsum, &ops::reduce_sum,
                       &ops::reduce_prod, &ops::reduce_sum_square, &ops::range_1d},
                  &op.def());
}

/// Follows the values that do not fit through the program, up to an op that needs more of one than is kept.
class OverflowSearch {
 public:
  OverflowSearch(const Ranges& ranges, DType storage) : ranges_(&ranges), storage_(storage) {}

  std::string first_problem(const Program& program) {
    for (const Value* input : program.inputs()) {
      if (is_big(*input)) return problem("the input " + quote(input->name), *input);
    }
    std::string found;
    program.body().walk([&](const Op& op) {
      if (const Value* source = found.empty() ? visit(op) : nullptr) found = problem(op.place(), *source);
    });
    for (const Op* op : with_blocks_) {
      if (const Value* source = found.empty() ? disordered_output(*op) : nullptr) found = problem(op->place(), *source);
    }
    for (const auto& [name, value] : program.outputs()) {
      if (found.empty() && kept_of(*value).source)
        found = problem("the output " + quote(name), *kept_of(*value).source);
    }
    return found;
  }

 private:
  bool is_big(const Value& value) const { return exceeds(storage_, value, *ranges_); }

  std::string problem(const std::string& reader, const Value& source) const {
    return fmt::format("{}: its {} values may reach {:.3g}", source.producer() ? source.producer()->place() : reader,
                       source.dtype(), ranges_->of(source).magnitude());
  }

  Kept kept_of(const Value& value) const {
    if (const auto found = kept_.find(&value); found != kept_.end()) return found->second;
    return is_big(value) ? Kept{.low_bits = false, .source = &value} : Kept();
  }

  /// Blocks and lists pass on values as constants have them.
  const Value* disordered_output(const Op& op) const {
    Kept all;
    for (const auto& block : op.blocks()) {
      for (const Value* output : block->outputs()) all = kept_of(*output).order ? all : both(all, kept_of(*output));
    }
    return all.source;
  }

  /// A slice clamps its bounds, so they need not fit. A formula that is no larger than a size is taken for one.
  const Value* disordered_bound(const Op& slice) const {
    double longest = 0;
    for (const Dim& size : slice.shape()) longest = std::max(longest, ranges_->of(size).max);
    for (const Value* bound : {slice.operand("begin"), slice.operand("end")}) {
      const auto is_position = [&](const Dim& entry) {
        return entry.is_constant() || (!entry.is_unknown() && ranges_->of(entry).magnitude() <= longest);
      };
      const bool are_positions = bound->has_symbolic_elements() && std::ranges::all_of(bound->elements(), is_position);
      if (!kept_of(*bound).order && !are_positions) return kept_of(*bound).source;
    }
    return nullptr;
  }

  /// Every size and index fits int32, or no tensor of Core ML could have it. A float may fall short of a long axis.
  const Value* rounded_position(const Op& op) const {
    for (std::size_t i = 0; i < op.operand_count() && is_float(storage_); ++i) {
      const Value* position = op.def().spec_at(i).role == Role::Index ? op.operand(i) : nullptr;
      if (!position || !kept_of(*position).source) continue;
      if (position->constant() && op.def().spec_at(i).name != "indices") continue;  // it is no blob, but a parameter
      for (const Dim& size : op.def().has_operand("indices") || op.is(ops::topk) ? op.shape() : op.result().shape()) {
        if (ranges_->of(size).max > exact_range(storage_).max) return kept_of(*position).source;
      }
    }
    return nullptr;
  }

  /// Records what is kept of the results. Gives the source of a value that the op may get wrong, if there is one.
  const Value* visit(const Op& op) {
    if (!op.blocks().empty()) with_blocks_.push_back(&op);
    if (const Value* source = op.is(ops::slice_by_index) ? disordered_bound(op) : nullptr) return source;
    if (const Value* source = rounded_position(op)) return source;
    Kept operands;
    for (std::size_t i = 0; i < op.operand_count(); ++i) {
      if (op.operand(i) && op.def().spec_at(i).role != Role::Index) operands = both(operands, kept_of(*op.operand(i)));
    }
    if (op.def().execute) return operands.order ? nullptr : operands.source;
    for (const Value* result : op.results()) {
      const Value* source = operands.source || !is_big(*result) ? operands.source : result;
      if (!source) continue;
      const std::optional<Kept> kept = kept_by(op, *result, {operands.order, operands.low_bits, source});
      if (!kept) return source;
      kept_[result] = *kept;
    }
    return nullptr;
  }

  /// Nothing if the result may be wrong even where it fits.
  std::optional<Kept> kept_by(const Op& op, const Value& result, const Kept& given) const {
    const auto keeping = [&](bool order, bool low_bits) {
      return is_big(result) ? Kept{order, low_bits, given.source} : Kept();
    };
    const auto if_ordered = [&](bool is_enough) {
      return given.order && is_enough ? std::optional(keeping(true, false)) : std::nullopt;
    };
    const Values operands = op.operands();
    if (op.is(ops::shape)) return Kept();
    if (op.def().moves_data) return keeping(given.order, given.low_bits);
    if (picks_extreme(op) || (op.is(ops::cast) && result.dtype() == DType::Bool)) return if_ordered(true);
    if (is_comparison(op)) {
      return if_ordered(std::ranges::any_of(
          operands, [&](const Value* x) { return ranges_->of(*x).magnitude() < exact_range(storage_).max; }));
    }
    if (op.is(ops::cast) && is_float(op.dtype())) return keeping(false, false);
    if (op.is(ops::cast) && is_float(result.dtype()) && is_float(storage_)) return if_ordered(true);
    if (!is_modular(op)) return std::nullopt;
    if (op.is(ops::cast) && !ranges_->may_wrap(result)) return keeping(given.order, given.low_bits);
    // A float rounds the exact result of exact operands, where int32 wraps it.
    const bool is_first = given.source == &result;
    if (is_float(storage_) && is_first) return keeping(!ranges_->may_wrap(result), false);
    if (given.low_bits) return keeping(false, true);
    // Where a sum or a product of natural numbers fits, so do its operands, or they do not matter.
    const bool only_grows = (op.is(ops::add) || op.is(ops::mul)) && !ranges_->may_wrap(result) &&
                            std::ranges::all_of(operands, [&](const Value* x) { return ranges_->of(*x).min >= 0; });
    return only_grows ? std::optional(keeping(is_float(storage_) && given.order, false)) : std::nullopt;
  }

  const Ranges* ranges_;
  DType storage_;
  HashMap<const Value*, Kept> kept_;
  std::vector<const Op*> with_blocks_;
};

}  // namespace

Range exact_range(DType storage) {
  const double largest = storage == DType::Float16 ? 1 << 11 : 1 << 24;
  return is_float(storage) ? Range{-largest, largest} : Range::of(storage);
}

bool exceeds(DType storage, const Value& value, const Ranges& ranges) {
  return is_integer(value.dtype()) && !ranges.of(value).is_within(exact_range(storage));
}

std::string first_overflow(const Program& program, const Ranges& ranges, DType storage) {
  return OverflowSearch(ranges, storage).first_problem(program);
}

bool check_integers_fit(Program& program, DType storage, int64_t integer_bound, const Log& log) {
  const Metadata before = program.metadata;
  coreml::forget_assumptions(program.metadata);
  for (const auto& [input, range] : program.input_ranges)
    program.metadata[coreml::assumption_key("range." + legal_name(input))] =
        fmt::format("{}..{}", range.min, range.max);
  if (!first_overflow(program, Ranges(program, INT32_MAX), storage).empty()) {
    const std::string problem = first_overflow(program, Ranges(program, integer_bound), storage);
    const bool in_floats = is_float(storage);
    require(problem.empty(),
            "{}, and {}. That takes integer inputs to lie within ±{}; if they are smaller, say so with --range "
            "NAME=LOW..HIGH or --integer-bound, or narrow the flexible dimensions with --dim{}",
            problem,
            in_floats ? "a neural network computes with floats, which are exact up to 2^24"
                      : "Core ML computes with 32 bits",
            integer_bound, in_floats ? "; --to program has 32-bit integers" : "");
    log.info(
        "integers are computed with {}, which is exact while inputs, sizes and counts lie within ±{} "
        "(--integer-bound)",
        in_floats ? "float32" : "32 bits", integer_bound);
    program.metadata[coreml::assumption_key("integer_bound")] = std::to_string(integer_bound);
  }
  return program.metadata != before;
}

}  // namespace graphmill::to_coreml
