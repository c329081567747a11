#include "ops/layout.h"

#include "ops/algebra.h"
#include "ops/define.h"
#include "ops/shaping.h"
#include "tensor/deferred.h"
#include "tensor/strided.h"

namespace graphmill::ops {
namespace {

Shape transposed_shape(const Op& op) {
  const Ints perm = permutation(op);
  expect_rank(op, "x", std::ssize(perm));
  return op.type().has_rank() ? picked(op.shape(), perm) : unknown_shape(std::ssize(perm));
}

Shape joined_shape(const Op& op) {
  const int64_t axis = op.axis();
  Shape sizes = op.shape();
  sizes[axis] = 0;
  for (const Value* part : op.operands()) {
    Shape others = part->shape();
    if (others.size() == sizes.size()) others[axis] = sizes[axis];
    require(may_equal(others, sizes), "cannot join {} and {} along axis {}: their other sizes differ", op.type(),
            part->type(), axis);
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (others[i].is_constant()) sizes[i] = others[i];
    }
    sizes[axis] = sizes[axis] + part->shape()[axis];
  }
  return sizes;
}

Types split_types(const Op& op) {
  expect_rank(op, "split_sizes", 1);
  // A Split names each of its results, so it may have more of them than a list of unknown integers usually holds.
  constexpr int64_t most_parts = 1 << 20;
  const int64_t count = op.shape("split_sizes")[0].value();
  const bool are_known = op.is_constant("split_sizes") || op.operand("split_sizes")->has_symbolic_elements();
  require(count <= most_parts, "cannot split into more than {} parts", most_parts);
  const Shape sizes = are_known ? op.elements("split_sizes") : unknown_shape(count);
  if (!op.type().has_rank()) return Types(sizes.size(), op.type());
  const Dim total = std::accumulate(sizes.begin(), sizes.end(), Dim(0));
  require(!surely_differ(total, op.shape()[op.axis()]), "the sizes {} do not add up to axis {} of {}", sizes, op.axis(),
          op.type());
  return map(sizes, [&](const Dim& size) {
    Shape part = op.shape();
    part[op.axis()] = size;
    return Type(op.dtype(), part);
  });
}

Tensors split_kernel(const Op& op) {
  const Tensor x = op.tensor();
  const Ints strides = row_major_strides(x.shape());
  Tensors parts;
  for (int64_t begin = 0; const int64_t size : op.ints("split_sizes")) {
    parts.push_back(strided_copy(x, result_shape(op, parts.size()), strides, begin * strides[op.axis()]));
    begin += size;
  }
  return parts;
}

Exprs split_by_slices(Rewriter& op) {
  Exprs parts;
  Expr begin = op.constant(Tensor(op->dtype("split_sizes"), {1}));
  for (const int64_t i : iota(0, static_cast<int64_t>(op->result_count()))) {
    const Expr end = begin + sliced(op["split_sizes"], 0, i, i + 1);
    parts.push_back(slice_by_index(op["x"], std::exchange(begin, end), end, Ints{op->integer("axis")}));
  }
  return parts;
}

/// Keeps sentinels such as INT64_MAX clear of overflow.
Dim tamed(const Dim& position) {
  constexpr int64_t far = int64_t{1} << 60;
  return position.is_constant() ? std::clamp(position.value(), -far, far) : position;
}

SliceRange slice_range(const Dim& size, const Dim& begin, const Dim& end, const Dim& step) {
  const auto from_front = [&](const Dim& position) {
    if (surely_at_most(0, position)) return tamed(position);
    return surely_at_most(position, -1) ? tamed(position) + size : Dim::unknown();
  };
  require(step != 0, "a stride is 0");
  const Dim first = max(from_front(begin), 0);
  if (surely_at_most(1, step)) return {first, max(ceil_div(min(from_front(end), size) - first, tamed(step)), 0), step};
  if (!surely_at_most(step, -1)) return {Dim::unknown(), Dim::unknown(), step};
  const Dim last = min(first, size - 1);
  return {max(last, 0), max(ceil_div(last - max(from_front(end), -1), -tamed(step)), 0), step};
}

Tensor slice_kernel(const Op& op) {
  const Tensor x = op.tensor();
  Ints strides = row_major_strides(x.shape());
  int64_t offset = 0;
  for (int64_t axis = 0; const SliceRange& range : slice_ranges(op)) {
    offset += range.count == 0 ? 0 : range.begin.value() * strides[axis];
    strides[axis++] *= range.count.value() > 1 ? range.step.value() : 0;
  }
  return strided_copy(x, result_shape(op), strides, offset);
}

Shape padded_shape(const Op& op) {
  expect_shape(op, "pad", {2 * op.rank()});
  expect_single(op, "constant_val");
  const Shape amounts = op.elements("pad");
  return map(iota(0, op.rank()),
             [&](int64_t axis) { return op.shape()[axis] + amounts[2 * axis] + amounts[2 * axis + 1]; });
}

/// The position in [0, last] that a mode other than constant reads for each place.
Expr places_inside(const std::string& mode, const Expr& place, const Expr& last) {
  if (mode == "replicate") return clip(place, 0, last);
  return mode == "wrap" ? mod(place, last + 1) : last - abs(mod(place, maximum(last * 2, 1)) - last);
}

/// For amounts of which nothing is known before it runs.
Expr pad_axis_by_values(Rewriter& op, const Expr& x, int64_t axis) {
  if (op->text("mode") == "constant") throw NotKnown("needs amounts that follow from constants or shapes");
  const Expr before = gathered(cast_to(op["pad"], DType::Int64), 2 * axis, 0);
  const Expr after = gathered(cast_to(op["pad"], DType::Int64), 2 * axis + 1, 0);
  const Expr first = maximum(-before, 0);
  const Expr kept = size_value(op, x.dim(axis)) - first + minimum(after, 0);
  const Expr place = range_1d(-maximum(before, 0), kept + maximum(after, 0), 1);
  return gathered(x, first + places_inside(op->text("mode"), place, kept - 1), axis);
}

Expr pad_axis(Rewriter& op, Expr x, int64_t axis, Dim before, Dim after) {
  if (before.is_unknown() || after.is_unknown()) return pad_axis_by_values(op, x, axis);
  x = sliced(x, axis, max(-before, 0), x.dim(axis) + min(after, 0));
  before = max(before, 0);
  after = max(after, 0);
  if (before == 0 && after == 0) return x;
  const std::string& mode = op->text("mode");
  if (mode == "constant") {
    const auto border = [&](const Dim& width) {
      Shape sizes = x.shape();
      sizes[axis] = width;
      const Expr value = op["constant_val"] ? op["constant_val"] : op.scalar(0, x.dtype());
      return width == 0 ? Exprs() : fill(shape_value(op, sizes), value);
    };
    return concatenated(joined(joined(border(before), {x}), border(after)), axis);
  }
  const Expr place = positions(op, x.dim(axis) + before + after) - size_value(op, before);
  return gathered(x, places_inside(mode, place, size_value(op, x.dim(axis) - 1)), axis);
}

Expr pad_by_axes(Rewriter& op) {
  const Shape amounts = op->elements("pad");
  Expr x = op["x"];
  for (const int64_t axis : iota(0, x.rank())) x = pad_axis(op, x, axis, amounts[2 * axis], amounts[2 * axis + 1]);
  return x;
}

enum class Toward : std::uint8_t { Space, Depth };

/// `depth_order` lists the axes of the deep form, where those of the wide form are [n, c, h, block row, w, block
/// column].
OpDef shuffle(std::string name, Toward toward, const Ints& depth_order) {
  const auto wide_form = [=](const Op& op) {
    const int64_t block = op.integer("block_size");
    expect_rank(op, "x", 4);
    require(block > 0 && block <= largest_dim, "block_size must be positive, not {}", block);
    const Shape& x = op.shape();
    const Shape form = toward == Toward::Space ? Shape{x[0], x[1] / (block * block), x[2], block, x[3], block}
                                               : Shape{x[0], x[1], x[2] / block, block, x[3] / block, block};
    require(!surely_differ(product(form), product(x)), "block_size {} does not divide the sizes of {}", block,
            op.type());
    return form;
  };
  const auto result = [=](const Op& op) {
    const Shape f = wide_form(op);
    return toward == Toward::Space ? Shape{f[0], f[1], f[2] * f[3], f[4] * f[5]}
                                   : Shape{f[0], f[1] * f[3] * f[5], f[2], f[4]};
  };
  const auto by_transpose = [=](Rewriter& op) {
    if (toward == Toward::Depth)
      return reshaped(transposed(reshaped(op["x"], wide_form(*op)), depth_order), result(*op));
    const Expr deep = reshaped(op["x"], picked(wide_form(*op), depth_order));
    return reshaped(transposed(deep, inverse_permutation(depth_order)), result(*op));
  };
  return {.name = std::move(name),
          .operands = {data("x")},
          .attributes = {required("block_size", 0)},
          .infer = shaped(result),
          .decompose = by_transpose,
          .moves_data = true};
}

}  // namespace

std::vector<SliceRange> slice_ranges(const Op& op) {
  const Shape begins = op.elements("begin");
  const Shape ends = op.elements("end");
  const Shape steps = op.has("stride") ? op.elements("stride") : Shape(begins.size(), 1);
  if (!op.is_constant("axes"))
    return std::vector(op.rank(), SliceRange{Dim::unknown(), Dim::unknown(), Dim::unknown()});
  const Ints axes = normal_axes(op.has("axes") ? op.ints("axes") : iota(0, std::ssize(begins)), op.rank());
  require(ends.size() == begins.size() && steps.size() == begins.size() && axes.size() == begins.size(),
          "begin, end, axes and stride must have one length");
  std::vector<SliceRange> ranges = map(op.shape(), [](const Dim& size) { return SliceRange{0, size, 1}; });
  for (std::size_t i = 0; i < axes.size(); ++i)
    ranges[axes[i]] = slice_range(op.shape()[axes[i]], begins[i], ends[i], steps[i]);
  return ranges;
}

Ints permutation(const Op& op) {
  const Ints perm = op.ints("perm");
  return at("perm", [&] { return normal_axes(perm, std::ssize(perm)); });
}

Ints inverse_permutation(const Ints& perm) {
  Ints inverse(perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) inverse[perm[i]] = i;
  return inverse;
}

const OpDef transpose{
    .name = "transpose",
    .operands = {data("x")},
    .attributes = {required("perm", Ints())},
    .infer = shaped(transposed_shape),
    .kernel = [](const Op& op) { return deferred::transposed(op.constant(), permutation(op)).load(); },
    .defer = [](const Op& op) { return deferred::transposed(op.constant(), permutation(op)); },
    .moves_data = true,
};

const OpDef concat{
    .name = "concat",
    .operands = {many(data("values"))},
    .attributes = {required("axis", 0)},
    .infer = shaped(joined_shape),
    .kernel =
        [](const Op& op) {
          return concatenated(map(op.operands(), [](const Value* part) { return part->constant()->load(); }),
                              op.axis());
        },
    .moves_data = true,
    .works_along_axis = true,
};

const OpDef split{
    .name = "split",
    .operands = {data("x"), indices("split_sizes")},
    .attributes = {{"axis", 0}},
    .infer = split_types,
    .kernel = split_kernel,
    .decompose = split_by_slices,
    .moves_data = true,
    .works_along_axis = true,
};

const OpDef slice_by_index{
    .name = "slice_by_index",
    .operands = {data("x"), indices("begin"), indices("end"), maybe(indices("axes")), maybe(indices("stride"))},
    .infer =
        shaped([](const Op& op) { return map(slice_ranges(op), [](const SliceRange& range) { return range.count; }); }),
    .kernel = slice_kernel,
    .moves_data = true,
};

const OpDef pad{
    .name = "pad",
    .operands = {data("x"), indices("pad"), maybe(data("constant_val"))},
    .attributes = {choice("mode", {"constant", "reflect", "replicate", "wrap"})},
    .infer = shaped(padded_shape),
    .decompose = pad_by_axes,
};

const OpDef depth_to_space = shuffle("depth_to_space", Toward::Space, {0, 3, 5, 1, 2, 4});
const OpDef space_to_depth = shuffle("space_to_depth", Toward::Depth, {0, 3, 5, 1, 2, 4});
const OpDef pixel_shuffle = shuffle("pixel_shuffle", Toward::Space, {0, 1, 3, 5, 2, 4});
const OpDef pixel_unshuffle = shuffle("pixel_unshuffle", Toward::Depth, {0, 1, 3, 5, 2, 4});

void add_layout_ops(OpTable& table) {
  table.add("layout", {transpose, concat, split, slice_by_index, pad, depth_to_space, space_to_depth, pixel_shuffle,
                       pixel_unshuffle});
}

}  // namespace graphmill::ops
