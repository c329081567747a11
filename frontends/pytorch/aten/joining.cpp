#include "frontends/pytorch/aten/parts.h"
#include "frontends/pytorch/table.h"
#include "frontends/pytorch/values/aliasing.h"
#include "ops/coordinates.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/list.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

// Ops that join, repeat, turn and pad tensors.
namespace graphmill::from_pytorch {
namespace {

using namespace ops;

Exprs parts_of(Node& node) {
  const DType dtype = result_type(node["tensors"].items());
  return map(node.tensors("tensors"), [&](const Expr& part) { return cast_to(part, dtype); });
}

Importer joining(bool is_stack) {
  return [is_stack](Node& node) -> Result {
    const int64_t axis = node.integer("dim");
    if (const Expr list = node["tensors"].container().known().value)
      return list_concat({list}, {{"axis", axis}, {"new_axis", is_stack}});
    Exprs parts = parts_of(node);
    if (is_stack) return stacked(parts, axis);
    // An empty vector joins anything.
    const Expr first = parts[0];
    std::erase_if(parts, [&](const Expr& part) { return part.shape() == Shape{0} || part.dim(axis) == 0; });
    const Expr result = parts.empty() ? first : concatenated(parts, axis);
    const auto is_dense = [](const IValue& part) { return is_contiguous(part.tensor()) == true; };
    return std::ranges::all_of(node["tensors"].items(), is_dense) ? Result(new_contiguous(node.heap(), result))
                                                                  : result;
  };
}

/// numpy's `hstack` and its kin. `new_axes` says, for each lower rank, where a part gains axes.
Importer stacking(int64_t axis, const std::vector<Ints>& new_axes) {
  return [=](Node& node) {
    const Exprs parts = map(parts_of(node), [&](const Expr& part) {
      return part.rank() < std::ssize(new_axes) ? unsqueezed(part, new_axes[part.rank()]) : part;
    });
    return concatenated(parts, std::min(axis, parts[0].rank() - 1));
  };
}

Expr flipped(Expr x, const Ints& axes) {
  for (const int64_t axis : x.rank() == 0 ? Ints() : axes) x = reversed(x, axis);
  return x;
}

Expr rolled(const Expr& x, int64_t axis, const Dim& shift) {
  const Dim& size = x.dim(axis);
  if (size == 0) return x;
  if (size.is_constant() && shift.is_constant()) {
    const int64_t cut = size.value() - (shift.value() % size.value() + size.value()) % size.value();
    return cut == size.value() ? x : concatenated({sliced(x, axis, cut, size), sliced(x, axis, 0, cut)}, axis);
  }
  Builder& builder = x.builder();
  return gathered(x, mod(positions(builder, size) - size_value(builder, shift), size_value(builder, size)), axis);
}

Expr roll(Node& node) {
  const Shape shifts = node.shape("shifts");
  const Ints axes = node.ints("dims");
  require(shifts.size() == std::max<std::size_t>(axes.size(), 1), "has {} shifts for the axes {}", shifts.size(), axes);
  Expr x = node.self();
  if (axes.empty()) return reshaped_like(rolled(flattened(x), 0, shifts[0]), x);
  for (std::size_t i = 0; i < axes.size(); ++i) x = rolled(x, axes[i], shifts[i]);
  return x;
}

Expr shift_frequencies(Node& node) {
  Expr x = node.self();
  const int64_t sign = node.schema().name == "aten::fft_fftshift" ? 1 : -1;
  for (const int64_t axis : node.has("dim") ? node.ints("dim") : iota(0, x.rank()))
    x = rolled(x, axis, x.dim(axis) / 2 * sign);
  return x;
}

Expr rotate(Node& node) {
  const Expr x = node.self();
  const Ints axes = normal_axes(node.ints("dims"), x.rank());
  require(axes.size() == 2, "needs two axes, not {}", axes);
  Ints perm = iota(0, x.rank());
  std::swap(perm[axes[0]], perm[axes[1]]);
  const int64_t turns = (node.integer("k") % 4 + 4) % 4;
  return turns % 2 == 0 ? flipped(x, turns == 0 ? Ints() : axes)
                        : transposed(flipped(x, {axes[turns == 1 ? 1 : 0]}), perm);
}

Expr repeat(Node& node) {
  const Expr given = node.sizes(node.either({"repeats", "dims"}));
  const int64_t extra = given.dim(0).value() - node.self().rank();
  const Expr x = unsqueezed(node.self(), iota(0, extra));
  if (x.rank() == 0) return x;
  return tile(x, extra >= 0 ? given : concatenated({node.builder().ints(Ints(-extra, 1)), given}, 0));
}

/// Each position, as often as `counts` says.
Expr repeated_positions(Node& node, const Expr& counts) {
  const Expr ends = cumsum(cast_to(counts, DType::Int64), 0);
  const Expr places = positions_below(node.has("output_size") ? node.tensor("output_size") : gathered(ends, -1, 0));
  return reduced(reduce_sum, cast_to(unsqueezed(places, {1}) >= ends, DType::Int64), {1}, false);
}

Expr repeat_interleave(Node& node) {
  if (node.schema().overload == "Tensor") return cast_to(repeated_positions(node, node.self()), node.self().dtype());
  const Expr x = node.has("dim") ? node.self() : flattened(node.self());
  const int64_t axis = node.integer("dim", 0);
  const Expr counts = node.tensor("repeats");
  node.ignore({"output_size"});
  if (product(counts.shape()) == 1 && node.size("repeats").is_global() &&
      std::ranges::all_of(x.shape(), &Dim::is_global))
    return repeated(x, axis, node.size("repeats"));
  const Expr each = broadcast_to(flattened(counts), unsqueezed(gathered(shape(x), axis, 0), {0}));
  return gathered(x, repeated_positions(node, each), axis);
}

/// `amounts` has a before and an after for each axis, from the last one back.
Expr pad_with(Node& node, Node::Name amounts, std::string_view mode) {
  const Expr x = node.self();
  const Expr given = node.sizes(amounts);
  const int64_t count = given.dim(0).value();
  require(count % 2 == 0 && count <= 2 * x.rank(), "cannot pad {} by {} amounts", x.type(), count);
  const Expr value = node.tensor("value", x.dtype());
  if (count == 0) return x;
  const Ints order = map(iota(0, count), [&](int64_t i) { return count - 2 - i / 2 * 2 + i % 2; });
  const Expr all = concatenated({node.builder().ints(Ints(2 * x.rank() - count, 0)), gathered(given, order, 0)}, 0);
  if (mode == "constant") return pad(x, all, value && value->scalar() != 0 ? value : Expr());
  const bool crops = std::ranges::any_of(
      all->elements(), [](const Dim& amount) { return amount.bounds().min < 0 && amount.is_global(); });
  if (mode == "circular" || !crops) return pad({x, all}, {{"mode", mode == "circular" ? "wrap" : mode}});
  // A reflection may read what the other side crops.
  return pad(pad({x, maximum(all, 0)}, {{"mode", mode}}), minimum(all, 0));
}

Expr diagonal_matrices(const Expr& x, int64_t offset, int64_t first_axis, int64_t second_axis) {
  Builder& builder = x.builder();
  const int64_t before = std::clamp<int64_t>(offset, 0, largest_dim);
  const int64_t after = std::clamp<int64_t>(-std::max(offset, -largest_dim), 0, largest_dim);
  const Expr columns = positions(builder, x.dim(-1) + before + after);
  const Expr is_diagonal = equal(unsqueezed(columns, {1}) + (before - after), columns);
  const Expr matrices = select(is_diagonal, unsqueezed(padded(x, {before}, {after}), {-2}), 0);
  const Ints last = normal_axes({first_axis, second_axis}, matrices.rank());
  Ints perm = iota(0, matrices.rank());
  std::erase_if(perm, [&](int64_t axis) { return contains(last, axis); });
  return transposed(matrices, inverse_permutation(joined(perm, last)));
}

Expr diag(Node& node) {
  const Expr x = node.self();
  const int64_t offset = node.integer("diagonal");
  return x.rank() == 1 ? diagonal_matrices(x, offset, 0, 1) : diagonal_view(x.rank(), offset, 0, 1).take(x);
}

Expr scattered_into(Node& node, const View& view) {
  return put_back(view, node.self(), broadcast_with(node.tensor("src", node.self().dtype()), view.take(node.self())));
}

}  // namespace

void add_joining_importers(AtenTable& table) {
  table.add("cat concat concatenate", joining(false));
  table.add("stack", joining(true));
  table.add("hstack", stacking(1, {{0}}));
  table.add("vstack row_stack", stacking(0, {{0, 1}, {0}}));
  table.add("dstack", stacking(2, {{0, 1, 2}, {0, 2}, {2}}));
  table.add("column_stack", stacking(1, {{0, 1}, {1}}));

  table.add("flip", [](Node& node) { return flipped(node.self(), node.ints("dims")); });
  table.add("flipud", [](Node& node) { return reversed(node.self(), 0); });
  table.add("fliplr", [](Node& node) { return reversed(node.self(), 1); });
  table.add("roll", roll);
  table.add("fft_fftshift fft_ifftshift", shift_frequencies);
  table.add("rot90", rotate);
  table.add("repeat tile", repeat);
  table.add("repeat_interleave", repeat_interleave);

  table.add("pad", [](Node& node) { return pad_with(node, "pad", node.text("mode")); });
  table.add("constant_pad_nd", [](Node& node) { return pad_with(node, "pad", "constant"); });
  table.add("_pad_circular", [](Node& node) { return pad_with(node, "pad", "circular"); });
  table.add("reflection_pad1d reflection_pad2d reflection_pad3d",
            [](Node& node) { return pad_with(node, "padding", "reflect"); });
  table.add("replication_pad1d replication_pad2d replication_pad3d",
            [](Node& node) { return pad_with(node, "padding", "replicate"); });

  table.add("diag", diag);
  table.add("diag_embed", [](Node& node) {
    return diagonal_matrices(node.self(), node.integer("offset"), node.integer("dim1"), node.integer("dim2"));
  });
  table.add("slice_scatter", [](Node& node) { return scattered_into(node, slice_view(node)); });
  table.add("select_scatter", [](Node& node) { return scattered_into(node, select_view(node)); });
  table.add("diagonal_scatter", [](Node& node) {
    return scattered_into(
        node, diagonal_view(node.self().rank(), node.integer("offset"), node.integer("dim1"), node.integer("dim2")));
  });
}

}  // namespace graphmill::from_pytorch
