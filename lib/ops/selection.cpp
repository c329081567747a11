#include "ops/selection.h"

#include <array>
#include <cmath>
#include <set>

#include "ir/fold.h"
#include "ops/control.h"
#include "ops/coordinates.h"
#include "ops/define.h"
#include "ops/indexing.h"
#include "ops/reduction.h"
#include "tensor/deferred.h"

namespace graphmill::ops {
namespace {

Shape kept_shape(const Op& op) {
  expect_shape(op, "boxes", {Dim::unknown(), Dim::unknown(), 4});
  expect_rank(op, "scores", 3);
  if (op.type().has_rank()) expect_shape(op, "scores", {op.shape()[0], Dim::unknown(), op.shape()[1]});
  for (const char* operand : {"max_per_class", "iou_threshold", "score_threshold"}) expect_single(op, operand);
  return {Dim::unknown(), 3};
}

/// A box along one of its two axes.
template <class T>
struct Extent {
  T low;
  T high;
};
using Box = std::array<Extent<float>, 2>;

Box box_at(const float* numbers, bool is_centred) {
  const auto extent = [&](float a, float b) {
    return is_centred ? Extent<float>{a - b / 2, a + b / 2} : Extent<float>{std::min(a, b), std::max(a, b)};
  };
  return {extent(numbers[0], numbers[2]), extent(numbers[1], numbers[3])};
}

float intersection_over_union(const Box& a, const Box& b) {
  const auto area = [](const Box& box) { return (box[0].high - box[0].low) * (box[1].high - box[1].low); };
  const auto shared = [&](int i) {
    return std::max(std::min(a[i].high, b[i].high) - std::max(a[i].low, b[i].low), 0.0F);
  };
  const float intersection = shared(0) * shared(1);
  return intersection / (area(a) + area(b) - intersection);
}

/// The boxes of one class that are kept, best first.
Ints survivors(const Op& op, const std::vector<Box>& boxes, std::span<const float> scores) {
  const std::optional<double> least =
      op.has("score_threshold") ? std::optional(op.real("score_threshold")) : std::nullopt;
  Ints candidates = iota(0, std::ssize(boxes));
  std::erase_if(candidates, [&](int64_t box) { return std::isnan(scores[box]) || scores[box] <= least; });
  std::ranges::stable_sort(candidates, std::greater(), [&](int64_t box) { return scores[box]; });
  const double threshold = op.real("iou_threshold");
  const int64_t most = op.integer("max_per_class");
  Ints kept;
  for (const int64_t box : candidates) {
    if (std::ssize(kept) >= most) break;
    const auto hides = [&](int64_t better) { return intersection_over_union(boxes[box], boxes[better]) > threshold; };
    if (std::ranges::none_of(kept, hides)) kept.push_back(box);
  }
  return kept;
}

Tensor suppression_kernel(const Op& op) {
  const std::vector<float> corners = op.tensor("boxes").values<float>();
  const std::vector<float> scores = op.tensor("scores").values<float>();
  const Ints sizes = fixed(op.shape("scores"));
  const int64_t count = sizes[2];
  Ints found;
  for (const int64_t image : iota(0, count > 0 ? sizes[0] : 0)) {
    const std::vector<Box> boxes = map(iota(image * count, (image + 1) * count), [&](int64_t box) {
      return box_at(&corners[box * 4], op.flag("center_point_box"));
    });
    for (const int64_t kind : iota(0, sizes[1])) {
      for (const int64_t box :
           survivors(op, boxes, std::span(scores).subspan((image * sizes[1] + kind) * count, count)))
        found.insert(found.end(), {image, kind, box});
    }
  }
  return Tensor::of({std::ssize(found) / 3, 3}, found);
}

/// All the boxes at once, as [batch, boxes].
class Boxes {
 public:
  explicit Boxes(Rewriter& op) {
    for (const int64_t axis : {0, 1}) {
      const Expr a = gathered(op["boxes"], axis, 2);
      const Expr b = gathered(op["boxes"], axis + 2, 2);
      extents_[axis] = op->flag("center_point_box") ? Extent<Expr>{a - b * 0.5, a + b * 0.5}
                                                    : Extent<Expr>{minimum(a, b), maximum(a, b)};
      area_ = affine(extents_[axis].high - extents_[axis].low, area_, {});
    }
  }

  /// Of each box with the `chosen` one of each class: [batch, classes, boxes].
  Expr intersection_over_union(const Expr& chosen) const {
    const auto with_chosen = [&](const OpDef& combine, const Expr& x) {
      return combine({unsqueezed(x, {1}), unsqueezed(gather_along_axis({x, chosen}, {{"axis", 1}}), {2})});
    };
    Expr intersection;
    for (const auto& [low, high] : extents_) {
      const Expr end = with_chosen(minimum, high);
      intersection = affine(maximum(end - with_chosen(maximum, low), 0), intersection, {});
    }
    return intersection / (with_chosen(add, area_) - intersection);
  }

 private:
  std::array<Extent<Expr>, 2> extents_;
  Expr area_;
};

/// Each iteration keeps the best box that is left in every class, and drops those that it hides. `ranking` lists the
/// kept ones, and is padded with the number of boxes.
Expr suppression_by_loop(Rewriter& op) {
  const Expr scores = op["scores"];
  const Boxes boxes(op);
  const Expr count = size_value(op, scores.dim(2));
  const Expr place = positions_along(scores, 2);
  const Expr threshold = reshaped(op["iou_threshold"], {});
  const Expr none = expanded(count, scores.shape());
  const Expr candidates = op["score_threshold"] ? scores > reshaped(op["score_threshold"], {}) : equal(scores, scores);
  const auto step = [&](const Exprs& state) {
    const Expr is_left = state[1];
    const Expr top = reduced(reduce_max, select(is_left, scores, -HUGE_VAL), {2});
    const Expr best = reduced(reduce_min, select(is_left & equal(scores, top), place, count), {2});
    const Expr is_hidden = boxes.intersection_over_union(squeezed(minimum(best, count - 1), {2})) > threshold;
    return Exprs{reduce_min(best) < count, is_left & ~(is_hidden | equal(place, best)),
                 select(equal(place, state[0]), best, state[2])};
  };
  const Expr most = minimum(scalar_as(op["max_per_class"], DType::Int64), largest_dim);
  const Expr ranking = op.build_all(for_loop, {minimum(most, count), true, candidates, none}, {}, {step})[1];
  const Expr found = non_zero(ranking < count);
  return concatenated({sliced(found, 1, 0, 2), unsqueezed(gather_nd(ranking, found), {1})}, 1);
}

Types unique_types(const Op& op) {
  Shape sizes = op.shape();
  const Dim length = std::exchange(sizes[op.axis()], Dim::unknown());
  const Type some(DType::Int64, unknown_shape(1));
  return {{op.dtype(), sizes}, some, {DType::Int64, Shape{length}}, some};
}

/// For each slice, the first that equals it; and those first ones, in ascending order of their slices.
template <class T>
std::pair<Ints, Ints> first_appearances(const Tensor& rows) {
  const int64_t count = rows.shape()[0];
  const auto row = [&](int64_t i) { return rows.data<T>().subspan(i * (rows.size() / count), rows.size() / count); };
  const auto less = [](T a, T b) { return !std::isnan(a) && !(a >= b); };  // NaN is the greatest
  const auto precedes = [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(row(a), row(b), less);
  };
  std::set<int64_t, decltype(precedes)> seen(precedes);
  Ints first = map(iota(0, count), [&](int64_t i) { return *seen.insert(i).first; });
  return {first, Ints(seen.begin(), seen.end())};
}

Tensors unique_kernel(const Op& op) {
  Ints perm = iota(0, op.rank());
  std::rotate(perm.begin(), perm.begin() + op.axis(), perm.begin() + op.axis() + 1);
  const Tensor rows = deferred::transposed(widened(op), perm).load();
  auto [groups, kept] = with_compute_type(rows.dtype(), [&]<class T>(T) { return first_appearances<T>(rows); });
  if (!op.flag("sorted")) std::ranges::sort(kept);
  Ints rank(groups.size());
  for (int64_t i = 0; i < std::ssize(kept); ++i) rank[kept[i]] = i;
  Ints counts(kept.size());
  for (int64_t& group : groups) ++counts[group = rank[group]];
  return {compute(gather, {op.constant(), kept}, {{"axis", op.axis()}})[0], Tensor::vector(kept),
          Tensor::vector(groups), Tensor::vector(counts)};
}

/// A row of numbers for each slice, which orders them. NaN is the greatest, and equals itself.
Expr sort_keys(Rewriter& op) {
  Expr slices = moved_axis(op->dtype() == DType::Bool ? cast_to(op["x"], DType::Int32) : op["x"], op->axis(), 0);
  slices = reshaped(slices, {slices.dim(0), product(sublist(slices.shape(), 1))});
  if (!is_float(slices.dtype())) return slices;
  const Expr is_missing = is_nan(slices);
  const Expr pairs = stacked({cast_to(is_missing, slices.dtype()), select(is_missing, 0, slices)}, 2);
  return reshaped(pairs, {slices.dim(0), slices.dim(1) * 2});
}

/// The positions of the rows in ascending order, by a stable sort of each column from the last to the first.
Expr sorted_order(Rewriter& op, const Expr& rows) {
  const Expr count = size_value(op, rows.dim(0));
  const auto sorted_by = [&](const Operand& column, const Expr& order) {
    const Expr keys = gathered(gathered(rows, column, 1), order, 0);
    return gathered(order, topk.all({keys, count}, {{"axis", 0}, {"ascending", true}})[1], 0);
  };
  Expr order = positions(op, rows.dim(0));
  if (rows.dim(1) == 1 || rows.dim(1) == 2) {
    for (int64_t column = rows.dim(1).value(); column-- > 0;) order = sorted_by(column, order);
    return order;
  }
  const Expr width = size_value(op, rows.dim(1));
  const auto step = [&](const Exprs& state) {
    return Exprs{op.scalar(1, DType::Bool), sorted_by(width - 1 - state[0], state[1])};
  };
  return op.build_all(for_loop, {width, {}, order}, {}, {step})[0];
}

/// Once the slices are sorted, each run of equal ones is a group.
Exprs unique_by_sorting(Rewriter& op) {
  const Expr rows = sort_keys(op);
  const Expr order = sorted_order(op, rows);
  const Expr place = positions(op, rows.dim(0));
  const Expr differs =
      not_equal(gathered(rows, order, 0), gathered(rows, gathered(order, maximum(place - 1, 0), 0), 0));
  const Expr is_start = (reduced(reduce_sum, cast_to(differs, DType::Int32), {1}, false) > 0) | equal(place, 0);
  const auto unsorted = [&](const Expr& x) { return scatter_along_axis(x, order, x); };
  const auto numbered = [](const Expr& flags) { return maximum(cumsum(flags, 0) - 1, 0); };

  const Expr starts = true_positions(is_start);
  const Expr ends = sliced(concatenated({starts, shape_value(op, {rows.dim(0)})}, 0), 0, 1, to_the_end);
  Expr kept = gathered(order, starts, 0);
  Expr groups = unsorted(numbered(cast_to(is_start, DType::Int32)));
  Expr counts = ends - starts;
  if (!op->flag("sorted")) {
    const Expr is_first = unsorted(cast_to(is_start, DType::Int32));
    const Expr firsts = true_positions(is_first);
    counts = gathered(counts, gathered(groups, firsts, 0), 0);
    groups = gathered(numbered(is_first), gathered(kept, groups, 0), 0);
    kept = firsts;
  }
  return {gathered(op["x"], kept, op->axis()), kept, cast_to(groups, DType::Int64), counts};
}

}  // namespace

const OpDef non_maximum_suppression{
    .name = "non_maximum_suppression",
    .operands = {data("boxes"), data("scores"), indices("max_per_class"), data("iou_threshold"),
                 maybe(data("score_threshold"))},
    .attributes = {{"center_point_box", false}},
    .accepts = Accepts::Floats,
    .infer = shaped(DType::Int64, kept_shape),
    .kernel = suppression_kernel,
    .decompose = suppression_by_loop,
};

const OpDef unique{
    .name = "unique",
    .operands = {data("x")},
    .attributes = {{"axis", 0}, {"sorted", true}},
    .infer = unique_types,
    .kernel = unique_kernel,
    .decompose = unique_by_sorting,
    .result_count = 4,
};

void add_selection_ops(OpTable& table) { table.add("selection", {non_maximum_suppression, unique}); }

}  // namespace graphmill::ops
