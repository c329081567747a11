#include "ops/indexing.h"

#include "frontends/tensorflow/table.h"
#include "import/numpy_indexing.h"
#include "ops/algebra.h"
#include "ops/coordinates.h"
#include "ops/positional.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

namespace graphmill::from_tensorflow {
namespace {

/// Bit i of each mask refers to entry i of `begin`, `end` and `strides`. An entry may be an ellipsis or a new axis, so
/// that is not axis i.
struct StridedSlice {
  explicit StridedSlice(const Node& node) {
    constexpr int64_t most_entries = 63;
    const Ints strides = node.constant_ints(3);
    const int64_t count = std::ssize(strides);
    require(count <= most_entries, "has more than {} entries", most_entries);
    const auto has = [&](std::string_view mask, int64_t entry) { return (node.integer(mask) >> entry & 1) != 0; };
    const auto is_axis = [&](int64_t entry) { return !has("ellipsis_mask", entry) && !has("new_axis_mask", entry); };
    Ints entries;  // for each axis
    int64_t result_rank = 0;
    for (const int64_t i : iota(0, count)) {
      if (has("ellipsis_mask", i)) {
        const int64_t later = std::ranges::count_if(iota(i + 1, count), is_axis);
        for (; std::ssize(entries) + later < node.input(0).rank(); ++result_rank) {
          subscripts.axes.emplace_back();
          entries.push_back(i);
        }
      } else if (has("new_axis_mask", i)) {
        new_axes.push_back(result_rank++);
      } else {
        const bool is_index = has("shrink_axis_mask", i);
        subscripts.axes.push_back({is_index || !has("begin_mask", i), !has("end_mask", i), strides[i], is_index});
        entries.push_back(i);
        result_rank += is_index ? 0 : 1;
      }
    }
    const auto by_axis = [&](const Expr& bounds) {
      return entries == iota(0, std::ssize(entries)) ? bounds : gathered(bounds, entries, 0);
    };
    subscripts.begins = by_axis(node.index_vector(1));
    // TFLite may give lengths in place of ends.
    subscripts.ends = affine(by_axis(node.index_vector(2)), {}, node.flag("offset") ? subscripts.begins : Expr());
  }

  Subscripts subscripts;
  Ints new_axes;  // of the result
};

Expr strided_slice(const Node& node) {
  const StridedSlice slice(node);
  return unsqueezed(subscripted(node.input(0), slice.subscripts), slice.new_axes);
}

Expr strided_slice_update(const Node& node) {
  const StridedSlice slice(node);
  const Expr values = ops::broadcast_to(node.input(4), ops::shape(strided_slice(node)));
  return assigned(node.input(0), slice.subscripts, squeezed(values, slice.new_axes));
}

Expr gather(const Node& node) {
  const Expr indices = node.input(1);
  const int64_t given = node.integer("batch_dims");
  const int64_t batch_dims = given < 0 ? given + indices.rank() : given;
  const int64_t axis = node.optional_input(2) ? node.constant_integer(2) : node.integer("axis", batch_dims);
  return taken(node.input(0), indices, axis, batch_dims);
}

/// A negative index turns nothing on.
Expr one_hot(const Node& node) {
  const Expr indices = cast_to(node.input(0), DType::Int64);
  const Expr depth = scalar_as(node.input(1), DType::Int64);
  return ops::one_hot({ops::select(indices < 0, depth, indices), depth, node.input(2), node.input(3)},
                      {{"axis", node.integer("axis", -1)}});
}

Importer scatter(std::string_view mode) {
  return [mode](const Node& node) { return ops::scatter_nd(node.inputs(), {{"mode", mode}}); };
}

Expr scatter_into_zeros(const Node& node) {
  const Expr updates = node.input(1);
  const Expr zeros = ops::fill(node.index_vector(2), Tensor::scalar(0, updates.dtype()));
  const Expr indices = node.input(0).rank() == 1 ? unsqueezed(node.input(0), {1}) : node.input(0);
  return ops::scatter_nd({zeros, indices, updates}, {{"mode", updates.dtype() == DType::Bool ? "max" : "add"}});
}

Expr sparse_to_dense(const Node& node) {
  const Expr indices = node.input(0).rank() < 2 ? reshaped(node.input(0), {-1, 1}) : node.input(0);
  return ops::scatter_nd(ops::fill(node.index_vector(1), node.input(3)), indices,
                         expanded(node.input(2), {indices.dim(0)}));
}

Expr invert_permutation(const Node& node) {
  const Expr order = node.input(0);
  return ops::scatter_along_axis(order, order, positions_as(*node.builder, order.dim(0), order.dtype()));
}

Exprs partition(const Node& node) {
  return map(iota(0, node.count("num_partitions")), [&](int64_t part) {
    return ops::gather_nd(node.input(0), ops::non_zero(ops::equal(node.input(1), part)));
  });
}

Expr stitch(const Node& node) {
  const Exprs operands = node.inputs();
  require(operands.size() % 2 == 0, "needs data for each tensor of indices");
  const int64_t count = std::ssize(operands) / 2;
  const Shape row = sublist(operands[count].shape(), operands[0].rank());
  const Expr places =
      concatenated(map(sublist(operands, 0, count), [](const Expr& x) { return reshaped(x, {-1}); }), 0);
  const Expr rows =
      concatenated(map(sublist(operands, count), [&](const Expr& x) { return reshaped(x, joined({-1}, row)); }), 0);
  const List list{rows.dtype(), cast_to(ops::reduce_max(places), DType::Int64) + 1};
  return ops::scatter_nd(list.with_rows(row).rows, unsqueezed(places, {1}), rows);
}

}  // namespace

void add_indexing_importers(ImporterTable& table) {
  table.add("Slice",
            [](const Node& node) { return sliced_by_size(node.input(0), node.index_vector(1), node.index_vector(2)); });
  table.add("StridedSlice", strided_slice);
  table.add("TensorStridedSliceUpdate", strided_slice_update);
  table.add("Gather GatherV2 ResourceGather", gather);
  table.direct("GatherNd ResourceGatherNd", ops::gather_nd);
  table.direct("Where", ops::non_zero);
  table.add("OneHot", one_hot);
  table.add("ScatterNd", scatter_into_zeros);
  table.add("TensorScatterUpdate", scatter("update"));
  table.add("TensorScatterAdd", scatter("add"));
  table.add("TensorScatterMax", scatter("max"));
  table.add("TensorScatterMin", scatter("min"));
  table.add("TensorScatterSub", [](const Node& node) {
    return ops::scatter_nd({node.input(0), node.input(1), -node.input(2)}, {{"mode", "add"}});
  });
  table.add("SparseToDense", sparse_to_dense);
  table.add("InvertPermutation", invert_permutation);
  table.add("DynamicPartition", partition);
  table.add("DynamicStitch ParallelDynamicStitch", stitch);
}

}  // namespace graphmill::from_tensorflow
