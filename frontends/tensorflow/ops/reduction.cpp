#include "ops/reduction.h"

#include "frontends/tensorflow/table.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/coordinates.h"
#include "ops/indexing.h"
#include "ops/selection.h"
#include "ops/shaping.h"

namespace graphmill::from_tensorflow {
namespace {

Importer reduction(const OpDef& def) {
  return [&](const Node& node) {
    const Expr x = node.input(0);
    const Expr axes = node.index_vector(1);
    if (!axes->constant() || !x.type().has_rank()) return def({x, axes}, {{"keep_dims", node.flag("keep_dims")}});
    Ints distinct;  // TFLite may name an axis twice
    for (const int64_t axis : node.constant_ints(1)) {
      if (x.rank() > 0 && !contains(distinct, normal_axis(axis, x.rank())))
        distinct.push_back(normal_axis(axis, x.rank()));
    }
    std::ranges::sort(distinct);
    return distinct.empty() && &def != &ops::reduce_l2_norm ? x : reduced(def, x, distinct, node.flag("keep_dims"));
  };
}

Importer search(const OpDef& def) {
  return [&](const Node& node) {
    const Expr x = node.input(0).type().holds(DType::Bool) ? cast_to(node.input(0), DType::Int32) : node.input(0);
    return cast_to(def({x}, {{"axis", node.constant_integer(1)}}), node.dtype("output_type", DType::Int64));
  };
}

Importer scan(const OpDef& def) {
  return [&](const Node& node) {
    return def({node.input(0), node.input(1)},
               {{"exclusive", node.flag("exclusive")}, {"reverse", node.flag("reverse")}});
  };
}

/// An operand, or in an op's first version an attribute.
Expr k_of(const Node& node, std::size_t position) {
  return node.has("k") ? node.builder->constant(Tensor::scalar(node.integer("k")))
                       : scalar_as(node.input(position), DType::Int64);
}

Exprs top_k(const Node& node) {
  const Exprs best = ops::topk.all({node.input(0), k_of(node, 1)});
  return {best[0], cast_to(best[1], node.dtype("index_type", DType::Int32))};
}

Expr count_along_last(const Expr& flags) { return reduced(ops::reduce_sum, cast_to(flags, DType::Int32), {-1}, false); }

Expr own_scores(const Expr& scores, const Expr& classes) {
  return ops::gather_along_axis({scores, unsqueezed(classes, {1})}, {{"axis", 1}});
}

Expr in_top_k(const Node& node) {
  const Expr scores = node.input(0);
  return count_along_last(scores > own_scores(scores, node.input(1))) < cast_to(k_of(node, 2), DType::Int32);
}

Exprs unique(const Node& node) {
  const Exprs found = ops::unique.all({node.input(0)}, {{"sorted", false}});
  const DType index = node.dtype("out_idx", DType::Int32);
  return {found[0], cast_to(found[2], index), cast_to(found[3], index)};
}

Expr bucketize(const Node& node) {
  const Tensor boundaries = Tensor::vector(node.attribute("boundaries", Reals()).get<Reals>());
  return count_along_last(unsqueezed(cast_to(node.input(0), DType::Float32), {-1}) >= boundaries.cast(DType::Float32));
}

/// How many of each sorted row come before each value.
Importer bound(const OpDef& comes_before) {
  return [&](const Node& node) {
    const Expr flags = comes_before(unsqueezed(node.input(0), {1}), unsqueezed(node.input(1), {2}));
    return cast_to(count_along_last(flags), node.dtype("out_type", DType::Int32));
  };
}

Expr bincount(const Node& node) {
  const Expr values = unsqueezed(cast_to(node.input(0), DType::Int64), {-1});
  const Expr weights = node.input(2);
  const Expr hits = cast_to(ops::equal(values, positions_below(node.input(1))), weights.dtype());
  const Ints axes = node.type == "Bincount" ? iota(0, values.rank() - 1) : Ints{-2};
  if (node.flag("binary_output")) return reduced(ops::reduce_max, hits, axes, false);
  return reduced(ops::reduce_sum, product(weights.shape()) == 0 ? hits : hits * unsqueezed(weights, {-1}), axes, false);
}

Expr cross_entropy(const Node& node) {
  return -reduced(ops::reduce_sum, ops::log_softmax(node.input(0)) * node.input(1), {-1}, false);
}

/// Combines the rows of `data` that have the same id, in `count` segments that start as `start`.
Expr segments(const Expr& data, const Expr& ids, const Expr& count, std::string_view mode, double start) {
  const Expr rest = sliced(ops::shape(data), 0, ids.rank(), to_the_end);
  const Expr shape = rest.dim(0) == 0 ? unsqueezed(count, {0}) : concatenated({unsqueezed(count, {0}), rest}, 0);
  return ops::scatter_nd({ops::fill(shape, Tensor::scalar(start, data.dtype())), unsqueezed(ids, {-1}), data},
                         {{"mode", mode}});
}

double neutral(std::string_view mode, DType dtype) {
  return mode == "max" ? lowest(dtype) : mode == "min" ? highest(dtype) : mode == "mul" ? 1 : 0;
}

/// A negative id goes to one more segment, which is dropped.
Importer unsorted_segments(std::string_view mode) {
  return [mode](const Node& node) {
    const Expr data = node.input(0);
    const Expr ids = cast_to(node.input(1), DType::Int64);
    const Expr count = scalar_as(node.input(2), DType::Int64);
    const Expr all = segments(data, ops::select(ids < 0, count, ids), count + 1, mode, neutral(mode, data.dtype()));
    return sliced(all, 0, 0, -1);
  };
}

/// `mode` may also be mean or sqrtn. A segment without rows is 0, unless it is a product.
Expr sorted_segments(const Expr& data, const Expr& ids, Expr count, std::string_view mode) {
  count = scalar_as(count ? count : ops::reduce_max(ids) + 1, DType::Int64);
  const bool divides = mode == "mean" || mode == "sqrtn";
  const Expr combined = segments(data, ids, count, divides ? "add" : mode, neutral(mode, data.dtype()));
  if (mode == "add" || mode == "mul") return combined;
  const Expr ones = ops::fill(ops::shape(ids), Tensor::scalar(1, data.dtype()));
  const Expr sizes = along(segments(ones, ids, count, "add", 0), 0, data.rank());
  if (!divides) return ops::select(sizes > 0, combined, 0);
  const Expr divisor = mode == "mean" ? ops::maximum(sizes, 1) : ops::sqrt(ops::maximum(sizes, 1));
  return is_float(data.dtype()) ? combined / divisor : ops::trunc_div(combined, divisor);
}

void add_segment_importers(ImporterTable& table) {
  const auto sorted = [](std::string_view mode) -> Importer {
    return [mode](const Node& node) { return sorted_segments(node.input(0), node.input(1), {}, mode); };
  };
  const auto sparse = [](std::string_view mode) -> Importer {
    return [mode](const Node& node) {
      return sorted_segments(gathered(node.input(0), node.input(1), 0), node.input(2), node.optional_input(3), mode);
    };
  };
  for (const auto& [kind, mode] : {std::pair{"Sum", "add"}, {"Prod", "mul"}, {"Max", "max"}, {"Min", "min"}}) {
    table.add(fmt::format("UnsortedSegment{}", kind), unsorted_segments(mode));
    table.add(fmt::format("Segment{}", kind), sorted(mode));
  }
  table.add("SegmentMean", sorted("mean"));
  for (const auto& [kind, mode] : {std::pair{"Sum", "add"}, {"Mean", "mean"}, {"SqrtN", "sqrtn"}})
    table.add(fmt::format("SparseSegment{0} SparseSegment{0}WithNumSegments", kind), sparse(mode));
}

}  // namespace

void add_reduction_importers(ImporterTable& table) {
  table.add("Sum", reduction(ops::reduce_sum));
  table.add("Mean", reduction(ops::reduce_mean));
  table.add("Prod", reduction(ops::reduce_prod));
  table.add("Max Any", reduction(ops::reduce_max));
  table.add("Min All", reduction(ops::reduce_min));
  table.add("EuclideanNorm", reduction(ops::reduce_l2_norm));
  table.add("L2Loss", [](const Node& node) { return ops::reduce_sum_square(node.input(0)) * 0.5; });
  table.add("ArgMax", search(ops::reduce_argmax));
  table.add("ArgMin", search(ops::reduce_argmin));
  table.add("Cumsum", scan(ops::cumsum));
  table.add("Cumprod", scan(ops::cumprod));
  table.add("TopK TopKV2", top_k);
  table.add("InTopK InTopKV2", in_top_k);
  table.add("Unique UniqueWithCounts", unique);
  table.add("Bucketize", bucketize);
  table.add("LowerBound", bound(ops::less));
  table.add("UpperBound", bound(ops::less_equal));
  table.add("Bincount DenseBincount", bincount);
  table.add("SoftmaxCrossEntropyWithLogits", cross_entropy);
  table.add("SparseSoftmaxCrossEntropyWithLogits", [](const Node& node) {
    return -squeezed(own_scores(ops::log_softmax(node.input(0)), node.input(1)), {1});
  });
  add_segment_importers(table);
}

}  // namespace graphmill::from_tensorflow
