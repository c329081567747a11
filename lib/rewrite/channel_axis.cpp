#include "rewrite/channel_axis.h"

#include "ir/op_def.h"
#include "ops/layout.h"
#include "ops/quantisation.h"
#include "ops/resize.h"
#include "ops/shaping.h"
#include "ops/window.h"
#include "support/hash_map.h"

namespace graphmill {
namespace {

constexpr int64_t new_axis = -1;

bool keeps_axes(const Op& op) {
  const bool is_listed = op.is(ops::pad) || op.is(ops::slice_by_index) || op.is(ops::resize) || op.is(ops::quantize) ||
                         op.is(ops::dequantize);
  return is_listed || op.def().is_elementwise || op.def().works_along_axis;
}

/// For each axis of the op's result, the entry of `axes` for the axis of the operand that it comes from.
Ints followed(const Op& op, Ints axes) {
  if (op.is(ops::transpose)) return picked(axes, ops::permutation(op));
  const int64_t rank = op.result().rank();
  if (op.is(ops::expand_dims) && op.is_constant("axes")) {
    Ints added = normal_axes(op.ints("axes"), rank);
    std::ranges::sort(added);
    for (const int64_t axis : added) axes.insert(axes.begin() + axis, new_axis);
    return axes;
  }
  return keeps_axes(op) && rank == std::ssize(axes) ? axes : Ints();
}

}  // namespace

std::optional<int64_t> channel_axis(const Value& input) {
  if (!input.type().is_tensor() || !input.type().has_rank() || input.rank() < 3) return std::nullopt;
  std::vector<std::pair<const Value*, Ints>> queue{{&input, iota(0, input.rank())}};
  HashSet<const Op*> seen;
  for (std::size_t i = 0; i < queue.size(); ++i) {
    const auto [value, axes] = queue[i];
    for (const Op* op : value->users()) {
      const bool slides =
          op->is(ops::conv) || op->is(ops::conv_transpose) || op->is(ops::max_pool) || op->is(ops::avg_pool);
      if (slides && op->operand(0) == value && axes[1] != new_axis) return axes[1];
      if (op->result_count() == 0 || !op->result().type().has_rank() || !seen.insert(op).second) continue;
      if (Ints next = followed(*op, axes); !next.empty()) queue.emplace_back(&op->result(), std::move(next));
    }
  }
  return std::nullopt;
}

bool has_channels_last(const Value& input) {
  if (const auto axis = channel_axis(input)) return *axis == input.rank() - 1;
  const Type& type = input.type();
  if (!type.is_tensor() || !type.has_rank() || type.rank() < 3 || type.rank() > 4) return false;
  const auto fits_colours = [&](int64_t axis) { return type.dim(axis) == 1 || type.dim(axis) == 3; };
  return fits_colours(-1) && !fits_colours(-3);
}

}  // namespace graphmill
