#include "frontends/pytorch/aten/parts.h"

#include "frontends/pytorch/table.h"
#include "frontends/pytorch/values/aliasing.h"
#include "ops/coordinates.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/shaping.h"

// Views of a part of a tensor.
namespace graphmill::from_pytorch {
namespace {

/// `begin` and `end` are int64 vectors of one element.
View range_view(int64_t axis, const Expr& begin, const Expr& end, int64_t step = 1) {
  const auto along = [=](const Expr& x, int64_t sliced_axis) {
    const bool is_whole =
        begin->scalar() == 0 && step == 1 && surely_at_most(min(x.dim(sliced_axis), largest_dim), end->elements()[0]);
    return is_whole ? x : ops::slice_by_index(x, begin, end, Ints{sliced_axis}, step == 1 ? Operand() : Ints{step});
  };
  const auto put = [=](const Expr& whole, const Expr& part) {
    const Dim& size = whole.dim(axis);
    if (part.dim(axis) == size) return part;
    if (step != 1 || !size.is_constant() || !begin->constant() || !end->constant())
      return placed(whole, axis, along(positions_below(gathered(ops::shape(whole), axis, 0)), 0), part);
    const Expr before = sliced(whole, axis, 0, begin->elements()[0]);
    Exprs pieces{before, part, sliced(whole, axis, before.dim(axis) + part.dim(axis), size)};
    std::erase_if(pieces, [&](const Expr& piece) { return piece.dim(axis) == 0; });
    return concatenated(pieces, axis);
  };
  return {[=](const Expr& x) { return along(x, axis); }, put};
}

View index_view(int64_t axis, const Expr& index) {
  const auto put = [=](const Expr& whole, const Expr& part) {
    const Expr place = unsqueezed(index, {0});
    const Expr end = index->scalar() == -1 ? index.builder().ints({to_the_end}) : place + 1;
    if (!index->constant()) return placed(whole, axis, place, unsqueezed(part, {axis}));
    return range_view(axis, place, end).put(whole, unsqueezed(part, {axis}));
  };
  return {[=](const Expr& x) { return gathered(x, index, axis); }, put};
}

TensorImpl& range_of(Node& node, const View& view, int64_t axis, int64_t step = 1, const Expr& current = {}) {
  TensorImpl& result = new_view(node.heap(), self_of(node), view, current);
  result.strides = self_of(node).strides;
  if (result.strides) result.strides->at(axis) = result.strides->at(axis) * step;
  return result;
}

TensorImpl& index_of(Node& node, const View& view, int64_t axis, const Expr& current = {}) {
  TensorImpl& result = new_view(node.heap(), self_of(node), view, current);
  result.strides = self_of(node).strides;
  if (result.strides) result.strides->erase(result.strides->begin() + axis);
  return result;
}

TensorImpl& narrow(Node& node) {
  const Expr begin = wrapped(node.sizes("start"), self_of(node).type.dim(node.axis()));
  return range_of(node, range_view(node.axis(), begin, begin + node.sizes("length")), node.axis());
}

/// That of the axis `dim`, as an int64 vector.
Expr length_of(Node& node) { return unsqueezed(node.expr(node.size_along(self_of(node), node.axis())), {0}); }

/// The views of consecutive parts, whose sizes are the int64 vector `sizes`.
IValue parts_of(Node& node, int64_t axis, const Expr& sizes) {
  const int64_t count = sizes.dim(0).value();
  node.heap().spend(8 * count);
  const Exprs values = count == 1 ? node.self() : ops::split.all({node.self(), sizes}, {{"axis", axis}});
  Expr end = node.builder().ints({0});
  return node.heap().list(map(iota(0, count), [&](int64_t i) -> IValue {
    const Expr begin = std::exchange(end, end + sliced(sizes, 0, i, i + 1));
    return range_of(node, range_view(axis, begin, end), axis, 1, values[i]);
  }));
}

/// `count` parts of `size`, but for the last, which has the rest.
IValue equal_parts(Node& node, const Dim& count, const Expr& size) {
  if (!count.is_constant())
    throw NotKnown("the number of parts depends on a flexible size", "fix it with --dim or --input");
  node.heap().spend(count.value());
  const Expr total = length_of(node);
  Exprs sizes(std::max<int64_t>(count.value(), 1) - 1, size);
  sizes.push_back(total - size * std::ssize(sizes));
  return parts_of(node, node.axis(), concatenated(sizes, 0));
}

IValue split(Node& node) {
  const Node::Name name = node.either({"split_size", "split_sizes"});
  if (node[name].is_sequence()) return parts_of(node, node.axis(), node.sizes(name));
  const Dim total = self_of(node).type.dim(node.axis());
  const Dim size = node.size(name);
  require(size != 0 || total == 0, "the size of the parts is 0");
  return equal_parts(node,
                     total == 0                     ? 1
                     : total / size * size == total ? total / size
                                                    : ceil_div(total, size),
                     node.sizes(name));
}

IValue chunk(Node& node) {
  const int64_t most = node.integer("chunks");
  require(most > 0 && most <= largest_dim, "cannot make {} chunks", most);
  const Dim total = self_of(node).type.dim(node.axis());
  const Expr size = ops::floor_div(length_of(node) + (most - 1), most);
  return equal_parts(node, total.is_constant() && total != 0 ? ceil_div(total, ceil_div(total, most)) : most, size);
}

IValue tensor_split(Node& node) {
  const int64_t axis = node.axis();
  const Node::Name name = node.either({"sections", "indices", "tensor_indices_or_sections"});
  Expr cuts = node[name].is_sequence() ? node.sizes(name) : node.tensor(name, DType::Int64);
  if (cuts.rank() == 0) {
    const int64_t count = node.integer(name);
    require(count > 0, "cannot make {} sections", count);
    const Expr total = length_of(node);
    const Expr index = sliced(positions(node.builder(), count), 0, 1, to_the_end);
    cuts = ops::floor_div(total, count) * index + ops::minimum(ops::mod(total, count), index);
  }
  const int64_t count = cuts.dim(0).value();
  node.heap().spend(8 * count);
  Expr end = node.builder().ints({0});
  return node.heap().list(map(iota(0, count + 1), [&](int64_t i) -> IValue {
    const Expr begin = std::exchange(end, i < count ? sliced(cuts, 0, i, i + 1) : node.builder().ints({to_the_end}));
    return range_of(node, range_view(axis, begin, end), axis);
  }));
}

IValue unbind(Node& node) {
  const int64_t axis = node.axis();
  const Dim count = self_of(node).type.dim(axis);
  if (!count.is_constant())
    throw NotKnown("the number of parts depends on a flexible size", "fix it with --dim or --input");
  node.heap().spend(8 * count.value());
  const Exprs values = count == 0 ? Exprs() : chunks(node.self(), axis, count.value());
  return node.heap().list(map(iota(0, count.value()), [&](int64_t i) -> IValue {
    return index_of(node, index_view(axis, IValue(i).scalar(node.builder())), axis, squeezed(values[i], {axis}));
  }));
}

}  // namespace

View slice_view(Node& node) {
  const auto bound = [&](Node::Name name, int64_t open) {
    return node.has(name) ? node.sizes(name) : node.builder().ints({open});
  };
  require(node.integer("step") > 0, "the step must be positive");
  return range_view(node.axis(), bound("start", 0), bound("end", to_the_end), node.integer("step"));
}

View select_view(Node& node) { return index_view(node.axis(), scalar_as(node.tensor("index"), DType::Int64)); }

View diagonal_view(int64_t rank, int64_t offset, int64_t first_axis, int64_t second_axis) {
  const Ints last = normal_axes({first_axis, second_axis}, rank);
  Ints perm = iota(0, rank);
  std::erase_if(perm, [&](int64_t axis) { return contains(last, axis); });
  offset = std::clamp(offset, -largest_dim, largest_dim);
  return {[=](const Expr& x) {
    const Expr matrices = transposed(x, joined(perm, last));
    const int64_t row = std::max<int64_t>(-offset, 0);
    const int64_t column = std::max<int64_t>(offset, 0);
    const Dim& width = matrices.dim(-1);
    const Expr steps = positions(x.builder(), max(min(matrices.dim(-2) - row, width - column), 0));
    return gathered(flattened(matrices, -2), (steps + row) * size_value(x.builder(), width) + steps + column, -1);
  }};
}

Expr placed(const Expr& x, int64_t axis, const Expr& indices, const Expr& values, std::string_view mode) {
  const Operands operands{moved_axis(x, axis, 0), unsqueezed(indices, {1}), moved_axis(values, axis, 0)};
  return moved_axis(ops::scatter_nd(operands, {{"mode", mode}}), 0, axis);
}

void add_part_importers(AtenTable& table) {
  table.add("slice",
            [](Node& node) -> Result { return range_of(node, slice_view(node), node.axis(), node.integer("step")); });
  table.add("select", [](Node& node) -> Result { return index_of(node, select_view(node), node.axis()); });
  table.add("narrow", narrow);
  table.add("split split_with_sizes unsafe_split unsafe_split_with_sizes", split);
  table.add("chunk unsafe_chunk", chunk);
  table.add("tensor_split", tensor_split);
  table.add("unbind", unbind);
  table.add("diagonal linalg_diagonal", [](Node& node) -> Result {
    const View view =
        diagonal_view(self_of(node).type.rank(), node.integer("offset"), node.integer("dim1"), node.integer("dim2"));
    return new_view(node.heap(), self_of(node), view);
  });
}

}  // namespace graphmill::from_pytorch
