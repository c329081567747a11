#include "frontends/pytorch/table.h"
#include "frontends/pytorch/values/aliasing.h"
#include "ops/coordinates.h"
#include "ops/indexing.h"
#include "ops/reduction.h"
#include "ops/selection.h"
#include "ops/shaping.h"

namespace graphmill::from_pytorch {
namespace {

using namespace ops;
using enum DType;

/// The first `count` values in order, or else all, and their positions.
Exprs leading(const Expr& x, int64_t axis, bool is_ascending, const Expr& count = {}) {
  if (x.rank() == 0) return {x, full_like(x, 0, Int64)};
  const Expr k = count ? scalar_as(count, Int64) : gathered(shape(x), axis, 0);
  const Exprs found =
      topk.all({cast_to(x, x.dtype() == Bool ? Int32 : x.dtype()), k}, {{"axis", axis}, {"ascending", is_ascending}});
  return {cast_to(found[0], x.dtype()), found[1]};
}

Exprs sort(Node& node) {
  node.ignore({"stable"});
  return leading(node.self(), node.axis(), !node.flag("descending"));
}

Exprs top(Node& node) {
  node.ignore({"sorted"});
  return leading(node.self(), node.axis(), !node.flag("largest"), node.tensor("k"));
}

/// The `k`th smallest, counted from 1.
Exprs ranked(const Expr& x, int64_t axis, const Expr& k, bool keep_dims) {
  return map(leading(x, axis, true, k), [&](const Expr& found) {
    if (x.rank() == 0) return found;
    return keep_dims ? sliced(found, axis, -1, to_the_end) : gathered(found, -1, axis);
  });
}

/// The lower of the middle two, unless there is a NaN.
Exprs median(Node& node) {
  const Expr x = node.has("dim") ? node.self() : flattened(node.self());
  const int64_t axis = node.has("dim") ? node.axis() : 0;
  const bool keeps = node.flag("keepdim");
  Exprs found = ranked(x, axis, x.rank() == 0 ? Expr() : floor_div(gathered(shape(x), axis, 0) + 1, 2), keeps);
  if (is_float(x.dtype()) && x.rank() > 0) {
    const Expr has_nan = reduced(reduce_max, is_nan(x), {axis}, keeps);
    const Expr first_nan = reduce_argmax({cast_to(is_nan(x), Int32)}, {{"axis", axis}, {"keep_dims", keeps}});
    found = {select(has_nan, NAN, found[0]), select(has_nan, first_nan, found[1])};
  }
  return node.has("dim") ? found : found[0];
}

/// Counts the boundaries that come before each value.
Expr search(Node& node, Node::Name sorted) {
  const Exprs x = node.promoted({sorted, "self"});
  const Expr boundaries = x[0].rank() > 1 ? unsqueezed(x[0], {-2}) : x[0];
  node.ignore({"sorter"});  // a count does not depend on the order
  const bool is_right = node.text("side") == "right" || node.flag("right");
  node.ignore({"right"});
  const Expr is_before = ~(is_right ? greater : greater_equal)(boundaries, unsqueezed(x[1], {-1}));
  return reduced(reduce_sum, cast_to(is_before, node.flag("out_int32") ? Int32 : Int64), {-1}, false);
}

/// The different values, which of them each element is, and how often each appears.
Exprs distinct(Node& node) {
  node.ignore({"sorted"});
  const Expr x = node.self();
  const bool has_axis = node.has("dim");
  const Exprs found = unique.all({has_axis ? x : flattened(x)}, {{"axis", node.integer("dim", 0)}});
  const Expr nothing = node.builder().ints({});
  const Expr inverse = has_axis ? found[2] : reshaped_like(found[2], x);
  const bool has_counts = node.flag("return_counts");
  const Exprs results{found[0], node.flag("return_inverse") || has_counts || has_axis ? inverse : nothing,
                      has_counts || has_axis ? found[3] : nothing};
  return sublist(results, 0, node.schema().name == "aten::_unique" ? 2 : 3);
}

Expr count_bins(Node& node) {
  const Expr x = node.tensor("self", Int64);
  const Expr weights = node.has("weights") ? node.tensor("weights") : full_like(x, 1, Int64);
  const Expr size = maximum(reduced(reduce_max, x, {0}) + 1, node.sizes("minlength"));
  const DType dtype = !node.has("weights") || weights.dtype() == Float32 ? weights.dtype() : Float64;
  return scatter_along_axis({fill(size, Tensor::scalar(0, dtype)), x, cast_to(weights, dtype)}, {{"mode", "add"}});
}

}  // namespace

void add_sorting_importers(AtenTable& table) {
  table.add("sort", sort);
  table.add("argsort", [](Node& node) { return sort(node)[1]; });
  table.add("topk", top);
  table.add("kthvalue",
            [](Node& node) { return ranked(node.self(), node.axis(), node.tensor("k"), node.flag("keepdim")); });
  table.add("median", median);
  table.add("searchsorted", [](Node& node) { return search(node, "sorted_sequence"); });
  table.add("bucketize", [](Node& node) { return search(node, "boundaries"); });
  table.add("_unique _unique2 unique_dim", distinct);
  table.add("bincount", count_bins);
}

}  // namespace graphmill::from_pytorch
