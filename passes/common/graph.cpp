#include "passes/common/graph.h"

#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/quantisation.h"
#include "ops/shaping.h"

namespace graphmill::passes {
namespace {

/// Writes 0 for the sizes that stay on their axes, and -1 for one more, which the rest settle unless they are empty.
Expr reshaped_by_copying(const Expr& x, const Shape& shape) {
  Ints written;
  bool may_be_empty = false;
  for (const int64_t axis : iota(0, std::ssize(shape))) {
    const Dim& size = shape[axis];
    const bool stays = axis < x.rank() && x.dim(axis) == size;
    written.push_back(size.is_constant() && size != 0 ? size.value() : stays ? 0 : -1);
    may_be_empty |= written.back() == 0 && !surely_differ(size, 0);
  }
  if (std::ranges::count(written, -1) > (may_be_empty ? 0 : 1)) throw NotKnown("needs a shape computed at run time");
  return ops::reshape({x, written}, {{"copy_zeros", true}});
}

}  // namespace

bool is_view(const Op* op) { return op && (op->is(ops::reshape) || op->is(ops::squeeze) || op->is(ops::expand_dims)); }

std::string view_of(std::string_view x) { return fmt::format("(reshape({0}) | squeeze({0}) | expand_dims({0}))", x); }

std::optional<Ints> extra_ones(const Shape& longer, const Shape& shorter) {
  Ints axes;
  auto next = shorter.begin();
  for (const int64_t axis : iota(0, std::ssize(longer))) {
    if (next != shorter.end() && *next == longer[axis]) {
      ++next;
    } else if (longer[axis] == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return next == shorter.end() ? std::optional(axes) : std::nullopt;
}

bool moves_only_ones(const Ints& perm, const Shape& operand) {
  Ints others = perm;
  std::erase_if(others, [&](int64_t axis) { return operand[axis] == 1; });
  return std::ranges::is_sorted(others);
}

Expr viewed(const Expr& x, const Shape& shape) {
  if (x.type().has_rank()) {
    if (const auto axes = extra_ones(x.shape(), shape)) return squeezed(x, *axes);
    if (const auto axes = extra_ones(shape, x.shape())) return unsqueezed(x, *axes);
  }
  const auto open_sizes = std::ranges::count(shape, false, &Dim::is_constant);
  return open_sizes <= (contains(shape, 0) ? 0 : 1) ? reshaped(x, shape) : reshaped_by_copying(x, shape);
}

Expr retransposed(const Expr& x, const Ints& perm) {
  const Op* first = x.made_by(ops::transpose);
  if (!first) return transposed(x, perm);
  return transposed(x.builder().use(first->operand(0)), picked(ops::permutation(*first), perm));
}

Ints matrix_transposition(int64_t rank) { return joined(iota(0, rank - 2), {rank - 1, rank - 2}); }

bool ignores_order(const Op& op) {
  const auto is_single = [](const Value* value) { return !value || (value->scalar() && value->rank() <= 1); };
  const bool is_quantiser = (op.is(ops::quantize) || op.is(ops::dequantize)) && op.integer("block_size") == 0;
  return (op.def().is_elementwise || is_quantiser) && !op.def().has_effects &&
         std::ranges::all_of(sublist(op.operands(), 1), is_single);
}

Chain::Chain(Value& last, bool (*test)(const Op&)) : source(&last) {
  constexpr std::size_t most_steps = 12;
  while (steps.size() < most_steps && source->producer() && test(*source->producer())) {
    steps.insert(steps.begin(), source->producer());
    source = source->producer()->operand(0);
  }
}

Expr Chain::applied_to(Expr x) const {
  for (const Op* step : steps) {
    x.builder().set_origin(step->shared_origin());
    x = x.builder().build(step->def(), joined({x.get()}, sublist(step->operands(), 1)), step->attributes());
  }
  return x;
}

std::optional<double> scalar_beside(const Expr& constant, const Expr& x) {
  return constant->scalar() && (constant.rank() == 0 || constant.rank() <= x.rank()) ? constant->scalar()
                                                                                     : std::nullopt;
}

bool is_about(double found, double wanted) { return std::abs(found - wanted) <= 5e-7 * std::abs(wanted); }

std::size_t ops_between(const Op* after, const Op& before) {
  std::size_t count = 0;
  for (const Op* op = before.previous(); op != after; op = op->previous()) ++count;
  return count;
}

}  // namespace graphmill::passes
