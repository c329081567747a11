#include "ops/indexing.h"

#include "frontends/coreml/node.h"
#include "import/numpy_indexing.h"
#include "ops/algebra.h"
#include "ops/coreml.h"
#include "ops/shaping.h"

namespace graphmill::from_coreml {
namespace {

using namespace ops;

Subscripts subscripts_of(const Node& node) {
  const Expr x = node["x"];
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
  const auto subscript = [&](int64_t axis) {
    return Subscript{open_begin[axis] == 0, open_end[axis] == 0, strides[axis], squeezes[axis] != 0};
  };
  return {map(iota(0, rank), subscript), node.optional("begin"), node.optional("end")};
}

Expr update_slice(const Node& node) {
  const auto has_only = [&](std::string_view name, int64_t plain) {
    return std::ranges::all_of(node.ints(name, Ints()), [&](int64_t entry) { return entry == plain; });
  };
  const bool is_plain =
      has_only("stride", 1) && has_only("begin_mask", 0) && has_only("end_mask", 0) && has_only("squeeze_mask", 0);
  if (is_plain && !node["begin"]->constant())
    return slice_update(node["x"], node["update"], node["begin"], node["end"]);
  return assigned(node["x"], subscripts_of(node), node["update"]);
}

Expr slice_by_size(const Node& node) {
  const Expr size = node.positions("size");
  return sliced_by_size(node["x"], node.positions("begin"), size);
}

/// From iOS17 a negative index is out of bounds, and the result undefined.
Expr indices_of(const Node& node) {
  const Expr indices = node["indices"];
  const bool is_sure =
      is_unsigned(indices.dtype()) || (indices->constant() && indices->constant()->statistics().min >= 0);
  return is_sure || node.target() < graphmill::coreml::Target::IOS17 ? indices : ops::coreml::non_negative(indices);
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

void add_indexing_importers(ImporterTable& table) {
  table["slice_by_index"] = [](const Node& node) { return subscripted(node["x"], subscripts_of(node)); };
  table["slice_by_size"] = slice_by_size;
  table["slice_update"] = update_slice;
  table["sliding_windows"] = sliding_windows;
  table["one_hot"] = one_hot;
  table["non_zero"] = [](const Node& node) { return non_zero(node["x"]); };
  table["gather"] = [](const Node& node) {
    return taken(node["x"], indices_of(node), node.integer("axis", 0), node.integer("batch_dims", 0));
  };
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
