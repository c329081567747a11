#include "ops/indexing.h"

#include "frontends/coreml/node.h"
#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/shaping.h"

namespace graphmill::from_coreml {
namespace {

using namespace ops;

/// What `begin`, `end`, `stride` and the three masks pick of `x`, as in numpy.
Expr picked_by_masks(const Node& node, Expr x) {
  const int64_t rank = x.rank();
  const auto per_axis = [&](std::string_view name, int64_t fallback) {
    Ints entries = node.ints(name, Ints(rank, fallback));
    require(std::ssize(entries) == rank, "{} needs an entry for each axis of {}", name, x.type());
    return entries;
  };
  const Ints strides = per_axis("stride", 1);
  const Ints open_begin = per_axis("begin_mask", 0);
  const Ints open_end = per_axis("end_mask", 0);
  const Ints squeezes = per_axis("squeeze_mask", 0);
  const auto bound = [&](std::string_view name, const Ints& is_open, int64_t axis, int64_t extreme) {
    return is_open[axis] != 0 ? node.builder().ints({extreme}) : sliced(node.positions(name), 0, axis, axis + 1);
  };

  Ints axes;
  Exprs begins;
  Exprs ends;
  for (const int64_t axis : iota(0, rank)) {
    if (squeezes[axis] != 0 || (open_begin[axis] != 0 && open_end[axis] != 0 && strides[axis] == 1)) continue;
    axes.push_back(axis);
    begins.push_back(bound("begin", open_begin, axis, strides[axis] > 0 ? 0 : -1));
    ends.push_back(bound("end", open_end, axis, strides[axis] > 0 ? to_the_end : -to_the_end));
  }
  if (!axes.empty()) x = slice_by_index(x, concatenated(begins, 0), concatenated(ends, 0), axes, picked(strides, axes));
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    if (squeezes[axis] != 0) x = gathered(x, squeezed(bound("begin", open_begin, axis, 0), {0}), axis);
  }
  return x;
}

/// Slices the positions of the elements, to see where the update goes.
Expr slice_update(const Node& node) {
  const Expr x = node["x"];
  const Expr flat = reshaped(x, {-1});
  const Expr places = picked_by_masks(node, reshape(positions(node.builder(), flat.dim(0)), shape(x)));
  const Expr updated = scatter_nd(flat, unsqueezed(places, {-1}), node["update"]);
  return reshape(updated, shape(x));
}

bool is_never_negative(const Expr& vector) {
  return std::ranges::all_of(vector->elements(), [](const Dim& entry) { return surely_at_most(0, entry); });
}

/// A size of -1 reaches to the end.
Expr slice_by_size(const Node& node) {
  const Expr x = node["x"];
  const Expr size = node.positions("size");
  Expr begin = node.positions("begin");
  if (!is_never_negative(begin)) begin = ops::select(begin < 0, begin + shape(x), begin);
  const Expr end = begin + size;
  return slice_by_index(x, begin, is_never_negative(size) ? end : ops::select(size < 0, to_the_end, end));
}

/// From iOS17 a negative index is out of bounds, and the result undefined.
Expr indices_of(const Node& node) {
  const Expr indices = node["indices"];
  const Dialect& dialect = node.dialect();
  if (!dialect.is_strict || dialect.target < coreml::Target::IOS17 || is_unsigned(indices.dtype())) return indices;
  return ops::select(indices < 0, largest_dim, node.positions("indices"));
}

Expr any_gather(const Node& node) {
  const Expr x = node["x"];
  const Expr indices = indices_of(node);
  const int64_t batch = node.integer("batch_dims", 0);
  if (batch == 0) return gathered(x, indices, node.integer("axis", 0));
  const int64_t axis = normal_axis(node.integer("axis", 0), x.rank());
  require(batch > 0 && batch <= axis && batch <= indices.rank(), "batch_dims cannot be {}", batch);
  Expr y = gather_nd({moved_axis(x, axis, batch), unsqueezed(indices, {-1})}, {{"batch_dims", batch}});
  for (const int64_t between : iota(batch, axis)) y = moved_axis(y, between + indices.rank() - batch, between);
  return y;
}

Expr scattered(const Node& node, const OpDef& def, const Expr& data, const Expr& indices, const Expr& updates,
               const Attributes& more = {}) {
  const std::string mode = node.word("mode", "add");
  const auto with = [&](const Expr& operand, std::string_view how) {
    return def({data, indices, operand}, joined(more, {{"mode", how}}));
  };
  if (mode == "sub") return with(-updates, "add");
  return mode == "div" ? with(inverse(updates), "mul") : with(updates, mode);
}

/// Whole slices along `axis`.
Expr scatter(const Node& node) {
  const int64_t axis = node.integer("axis", 0);
  const Expr data = moved_axis(node["data"], axis, 0);
  const Expr indices = unsqueezed(indices_of(node), {-1});
  return moved_axis(scattered(node, scatter_nd, data, indices, moved_axis(node["updates"], axis, 0)), 0, axis);
}

/// A negative index turns nothing on.
Expr one_hot(const Node& node) {
  const DType dtype = node.declared().dtype();
  const Expr classes = range_1d(0, node.positions("one_hot_vector_size"), 1);
  const Expr hits = equal(unsqueezed(node.positions("indices"), {-1}), classes);
  const Expr hot = ops::select(hits, Tensor::scalar(node.real("on_value", 1), dtype),
                               Tensor::scalar(node.real("off_value", 0), dtype));
  return moved_axis(hot, -1, node.integer("axis", -1));
}

Expr sliding_windows(const Node& node) {
  const int64_t axis = node.integer("axis");
  const int64_t size = node.integer("size");
  const Expr end = size_value(node.builder(), node["x"].dim(axis) - size + 1);
  const Expr starts = unsqueezed(range_1d(0, end, node.integer("stride", 1)), {1});
  return gathered(node["x"], starts + positions(node.builder(), size), axis);
}

}  // namespace

void add_indexing_importers(Table& table) {
  table["slice_by_index"] = [](const Node& node) { return picked_by_masks(node, node["x"]); };
  table["slice_by_size"] = slice_by_size;
  table["slice_update"] = slice_update;
  table["sliding_windows"] = sliding_windows;
  table["one_hot"] = one_hot;
  table["non_zero"] = [](const Node& node) { return non_zero(node["x"]); };
  table["gather"] = any_gather;
  table["gather_along_axis"] = [](const Node& node) {
    return gather_along_axis({node["x"], indices_of(node)}, {{"axis", node.integer("axis", 0)}});
  };
  table["gather_nd"] = [](const Node& node) {
    return gather_nd({node["x"], indices_of(node)}, {{"batch_dims", node.integer("batch_dims", 0)}});
  };
  table["scatter"] = scatter;
  table["scatter_nd"] = [](const Node& node) {
    return scattered(node, scatter_nd, node["data"], indices_of(node), node["updates"]);
  };
  table["scatter_along_axis"] = [](const Node& node) {
    return scattered(node, scatter_along_axis, node["data"], indices_of(node), node["updates"],
                     {{"axis", node.integer("axis", 0)}});
  };
}

}  // namespace graphmill::from_coreml
