#include "ops/shaping.h"

#include "frontends/tensorflow/table.h"
#include "ops/algebra.h"
#include "ops/coordinates.h"
#include "ops/layout.h"
#include "ops/positional.h"
#include "ops/reduction.h"

namespace graphmill::from_tensorflow {
namespace {

Expr as_size(const Node& node, const Expr& x) { return cast_to(x, node.dtype("out_type", DType::Int32)); }

Exprs shapes(const Node& node) {
  return map(node.inputs(), [&](const Expr& x) { return as_size(node, ops::shape(x)); });
}

Expr size(const Node& node) {
  const Expr x = node.input(0);
  return as_size(node,
                 x.type().has_rank() ? size_value(*node.builder, product(x.shape())) : ops::reduce_prod(ops::shape(x)));
}

Expr broadcast_shapes(const Node& node) {
  const Dim rank = max(node.input(0).dim(0), node.input(1).dim(0));
  const Exprs shapes = map(node.inputs(), [&](const Expr& shape) {
    const int64_t missing = (rank - shape.dim(0)).value();
    const Expr ones = full(*node.builder, {missing}, 1, shape.dtype());
    return missing == 0 ? shape : shape.dim(0) == 0 ? ones : concatenated({ones, shape}, 0);
  });
  return ops::select(ops::equal(shapes[0], 1), shapes[1], shapes[0]);
}

Expr squeeze(const Node& node) {
  const Ints axes = node.ints("squeeze_dims");
  return axes.empty() ? ops::squeeze(node.input(0)) : squeezed(node.input(0), axes);
}

Importer filled_like(double value) {
  return [value](const Node& node) {
    return ops::fill(ops::shape(node.input(0)), Tensor::scalar(value, node.input(0).dtype()));
  };
}

Expr linspace(const Node& node) {
  const Expr start = node.input(0);
  const Expr steps = ops::maximum(cast_to(node.input(2), start.dtype()) - 1, 1);
  return start + cast_to(positions_below(node.input(2)), start.dtype()) * ((node.input(1) - start) / steps);
}

/// Empty parts are common here, and some backends have no empty tensors.
Expr concat(Exprs parts, int64_t axis) {
  const Expr first = parts[0];
  std::erase_if(parts,
                [&](const Expr& part) { return part.type().has_rank() && part.rank() > 0 && part.dim(axis) == 0; });
  return parts.empty() ? first : concatenated(parts, axis);
}

Exprs unpack(const Node& node) {
  const int64_t axis = node.integer("axis");
  return map(ops::split.all({node.input(0), Ints(node.count("num"), 1)}, {{"axis", axis}}),
             [&](const Expr& part) { return squeezed(part, {axis}); });
}

/// One size may be -1.
Exprs split_by_sizes(const Node& node) {
  const Expr x = node.input(0);
  const int64_t axis = node.constant_integer(2);
  Expr sizes = node.index_vector(1);
  if (!std::ranges::all_of(sizes->elements(), [](const Dim& size) { return surely_at_most(0, size); })) {
    const Expr rest = gathered(ops::shape(x), axis, 0) - ops::reduce_sum(ops::maximum(sizes, 0));
    sizes = ops::select(sizes < 0, rest, sizes);
  }
  return ops::split.all({x, sizes}, {{"axis", axis}});
}

Expr reverse(const Node& node) {
  Expr x = node.input(0);
  for (const int64_t axis : node.constant_ints(1)) x = reversed(x, axis);
  return x;
}

Expr reverse_sequence(const Node& node) {
  return ops::reverse_sequence({node.input(0), node.input(1)},
                               {{"batch_axis", node.integer("batch_dim")}, {"time_axis", node.integer("seq_dim")}});
}

Expr roll(const Node& node) {
  Expr x = node.input(0);
  for (int64_t i = 0; const int64_t axis : node.constant_ints(2)) {
    const Expr sources = positions(*node.builder, x.dim(axis)) - gathered(node.index_vector(1), i++, 0);
    x = gathered(x, ops::mod(sources, size_value(*node.builder, x.dim(axis))), axis);
  }
  return x;
}

Expr pad(const Node& node) {
  const Expr value = node.optional_input(2);
  return ops::pad({node.input(0), node.index_vector(1), value ? reshaped(value, {}) : value});
}

/// SYMMETRIC repeats the edge.
Expr mirror_pad(const Node& node) {
  Expr x = node.input(0);
  if (node.text("mode") == "REFLECT") return ops::pad({x, node.index_vector(1)}, {{"mode", "reflect"}});
  const Shape amounts = node.index_vector(1)->elements();
  require(std::ssize(amounts) == 2 * x.rank(), "needs two amounts for each axis of {}", x.type());
  for (const int64_t axis : iota(0, x.rank())) {
    const Dim& before = amounts[2 * axis];
    const Dim& after = amounts[2 * axis + 1];
    Exprs parts = x;
    if (before != 0) parts.insert(parts.begin(), reversed(sliced(x, axis, 0, before), axis));
    if (after != 0) parts.push_back(reversed(sliced(x, axis, x.dim(axis) - after, to_the_end), axis));
    x = concatenated(parts, axis);
  }
  return x;
}

/// How far above the main diagonal each element of the matrices lies.
Expr diagonals(const Expr& x) { return positions_along(x, -1) - positions_along(x, -2); }

Expr band_part(const Node& node) {
  Expr x = node.input(0);
  for (const bool is_lower : {true, false}) {
    const Expr width = scalar_as(node.input(is_lower ? 1 : 2), DType::Int64);
    if (width->scalar().value_or(0) < 0) continue;
    const Expr reach = ops::select(width < 0, largest_dim, width);
    x = ops::trilu({x, is_lower ? -reach : reach}, {{"upper", is_lower}});
  }
  return x;
}

void expect_main_diagonal(const Node& node, std::size_t position) {
  const Ints k = node.optional_input(position) ? node.constant_ints(position) : Ints();
  require(k == Ints(k.size(), 0), "only the main diagonal is supported, not k = {}", k);
}

Expr diagonal_matrix(const Node& node) {
  expect_main_diagonal(node, 1);
  const Expr x = node.input(0);
  for (const std::size_t size : {2, 3}) {
    require(!node.optional_input(size) || node.constant_integer(size) == -1 || x.dim(-1) == node.constant_integer(size),
            "only square matrices are supported");
  }
  const Expr places = positions(*node.builder, x.dim(-1));
  const Operand others = node.optional_input(4) ? node.input(4) : Operand(0);
  return ops::select({ops::equal(unsqueezed(places, {1}), places), unsqueezed(x, {-1}), others});
}

Expr diagonal_part(const Node& node) {
  expect_main_diagonal(node, 1);
  const Expr x = node.input(0);
  const Expr places = positions(*node.builder, min(x.dim(-2), x.dim(-1))) * size_value(*node.builder, x.dim(-1) + 1);
  return gathered(reshaped(x, joined(sublist(x.shape(), 0, -2), {x.dim(-2) * x.dim(-1)})), places, -1);
}

Expr set_diagonal(const Node& node) {
  expect_main_diagonal(node, 2);
  const Expr x = node.input(0);
  const Expr column = padded(node.input(1), {0}, {x.dim(-2) - node.input(1).dim(-1)});
  return ops::select(ops::equal(diagonals(x), 0), unsqueezed(column, {-1}), x);
}

}  // namespace

void add_shaping_importers(ImporterTable& table) {
  table.add("Shape ShapeN VariableShape", shapes);
  table.add("Size", size);
  table.add("Rank", [](const Node& node) {
    return node.builder->constant(Tensor::scalar(node.input(0).rank(), DType::Int32));
  });
  table.add("BroadcastArgs", broadcast_shapes);
  table.add("Reshape", [](const Node& node) { return ops::reshape(node.input(0), node.index_vector(1)); });
  table.add("ExpandDims", [](const Node& node) { return ops::expand_dims(node.input(0), node.index_vector(1)); });
  table.add("Squeeze", squeeze);
  table.add("Transpose",
            [](const Node& node) { return ops::transpose({node.input(0)}, {{"perm", node.constant_ints(1)}}); });
  table.add("BroadcastTo", [](const Node& node) { return ops::broadcast_to(node.input(0), node.index_vector(1)); });
  table.add("Tile", [](const Node& node) { return ops::tile(node.input(0), node.index_vector(1)); });
  table.add("Fill", [](const Node& node) { return ops::fill(node.index_vector(0), node.input(1)); });
  table.add("ZerosLike", filled_like(0));
  table.add("OnesLike", filled_like(1));
  table.direct("Range", ops::range_1d);
  table.add("LinSpace", linspace);
  table.add("Concat", [](const Node& node) { return concat(node.inputs(1), node.constant_integer(0)); });
  table.add("ConcatV2", [](const Node& node) {
    const Exprs parts = node.inputs(0, -1);
    return concat(parts, node.constant_integer(parts.size()));
  });
  table.add("Pack", [](const Node& node) { return stacked(node.inputs(), node.integer("axis")); });
  table.add("Unpack", unpack);
  table.add("Split",
            [](const Node& node) { return chunks(node.input(1), node.constant_integer(0), node.count("num_split")); });
  table.add("SplitV", split_by_sizes);
  table.add("ReverseV2", reverse);
  table.add("ReverseSequence", reverse_sequence);
  table.add("Roll", roll);
  table.add("Pad PadV2", pad);
  table.add("MirrorPad", mirror_pad);
  table.add("MatrixBandPart", band_part);
  table.add("MatrixDiag MatrixDiagV2 MatrixDiagV3", diagonal_matrix);
  table.add("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", diagonal_part);
  table.add("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", set_diagonal);
}

}  // namespace graphmill::from_tensorflow
