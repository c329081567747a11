#include "ops/shaping.h"

#include <cmath>

#include "ir/fold.h"
#include "ops/algebra.h"
#include "ops/pointwise.h"

namespace graphmill::ops {
namespace {

/// An op that leaves the elements in their order.
OpDef view(OpDef def) {
  def.kernel = [](const Op& op) { return op.tensor().reshaped(result_shape(op)); };
  def.defer = [](const Op& op) { return op.constant().reshaped(result_shape(op)); };
  def.moves_data = true;
  return def;
}

Expr by_reshape(Rewriter& op) { return reshaped(op["x"], op->result().shape()); }

Shape sizes_in(const Op& op, std::string_view operand) {
  constexpr int64_t highest_rank = 4096;
  expect_rank(op, operand, 1);
  const Dim& rank = op.shape(operand)[0];
  require(!surely_at_most(highest_rank + 1, rank), "{} asks for a rank of {}", operand, rank);
  return op.elements(operand);
}

/// The size that makes `rest` hold as many elements as `whole`.
Dim remaining_size(Shape whole, const Shape& rest) {
  Dim divisor = 1;
  for (const Dim& size : rest) {
    const auto twin = std::ranges::find(whole, size);
    if (twin == whole.end()) {
      divisor = divisor * size;
    } else {
      whole.erase(twin);
    }
  }
  return product(whole) / divisor;
}

/// Whether the entry of a `reshape` for `axis` may turn out to be 0 or -1, and so stand for another size than its
/// formula, for an operand that has elements.
bool may_be_special(const Op& op, const Shape& given, int64_t axis) {
  const Dim& size = given[axis];
  const int64_t least = op.flag("copy_zeros") ? 1 : 0;
  if (size.is_constant() || size.is_unknown() || surely_at_most(least, size)) return false;
  const Dim for_elements = size.substitute([](Symbol symbol) {
    symbol.min = std::min(std::max<int64_t>(symbol.min, 1), symbol.max);
    return Dim(std::move(symbol));
  });
  if (surely_at_most(least, for_elements)) return false;
  if (!op.type().has_rank()) return true;
  const Dim count = product(op.shape());
  if (contains(op.shape(), size) || (count / size * size == count && !count.is_constant())) return false;
  if (contains(given, -1) || count.is_constant()) return true;
  // No other entry makes up for it, so the numbers of elements must agree without it.
  Shape others = given;
  others[axis] = axis < op.rank() ? op.shape()[axis] : 1;
  return product(others) == count;
}

Shape reshaped_shape(const Op& op) {
  const Shape given = sizes_in(op, "shape");
  const bool has_rank = op.type().has_rank();
  Shape sizes = given;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    require(!surely_at_most(sizes[axis], -2), "the shape {} has a size below -1", given);
    if (sizes[axis] == 0 && op.flag("copy_zeros")) sizes[axis] = has_rank ? op.type().dim(axis) : Dim::unknown();
    if (may_be_special(op, given, axis)) sizes[axis] = Dim::unknown();
  }
  require(std::ranges::count(sizes, Dim(-1)) <= 1, "the shape {} has more than one -1", given);
  if (const auto open = std::ranges::find(sizes, Dim(-1)); open != sizes.end()) {
    *open = 1;
    require(!contains(sizes, 0), "the -1 in the shape {} could be any size, since the rest is empty", given);
    *open = has_rank ? remaining_size(op.shape(), sizes) : Dim::unknown();
  }
  if (has_rank)
    require(!surely_differ(product(sizes), product(op.shape())),
            "cannot give {} the shape {}: the numbers of elements differ", op.type(), given);
  return sizes;
}

Shape squeezed_shape(const Op& op) {
  if (!op.is_constant("axes")) return unknown_shape(std::max<int64_t>(op.rank() - std::ssize(op.elements("axes")), 0));
  const Ints axes = op.axes();
  Shape sizes;
  for (const int64_t axis : iota(0, op.rank())) {
    const Dim& size = op.shape()[axis];
    const bool goes = op.has("axes") ? contains(axes, axis) : !surely_differ(size, 1) && size.value() == 1;
    require(!goes || !surely_differ(size, 1), "cannot squeeze axis {} of {}: its size is not 1", axis, op.type());
    if (!goes) sizes.push_back(size);
  }
  return sizes;
}

Shape expanded_shape(const Op& op) {
  const int64_t rank = op.rank() + std::ssize(op.elements("axes"));
  if (!op.is_constant("axes")) return unknown_shape(rank);
  const Ints axes = normal_axes(op.ints("axes"), rank);
  auto next = op.shape().begin();
  return map(iota(0, rank), [&](int64_t axis) { return contains(axes, axis) ? 1 : *next++; });
}

Shape range_shape(const Op& op) {
  for (const char* operand : {"start", "end", "step"}) expect_single(op, operand);
  if (!op.is_constant("step")) return unknown_shape(1);
  const double step = op.real("step");
  require(step != 0, "the step is 0");
  if (!is_float(op.dtype())) {
    const Dim span = op.elements("end")[0] - op.elements("start")[0];
    return {max(ceil_div(step > 0 ? span : -span, step > 0 ? op.integer("step") : -Dim(op.integer("step"))), 0)};
  }
  if (!has_constant_operands(op)) return unknown_shape(1);
  const double count = std::ceil((op.real("end") - op.real("start")) / step);
  require(count < 0x1p62, "the range has too many elements");
  return {static_cast<int64_t>(std::max(count, 0.0))};
}

Tensor range_kernel(const Op& op) {
  return with_compute_type(op.dtype(), [&]<class T>(T) {
    const T start = op.tensor("start").item<T>();
    const T step = op.tensor("step").item<T>();
    Tensor result = Tensor::uninitialised(dtype_of<T>(), result_shape(op));
    for (int64_t i = 0; i < result.size(); ++i) result.data<T>()[i] = start + static_cast<T>(i) * step;
    return result;
  });
}

Expr broadcast_by_tile(Rewriter& op) {
  const Shape& sizes = op->result().shape();
  const Expr x = unsqueezed(op["x"], iota(0, std::ssize(sizes) - op->rank()));
  const Shape reps = map(iota(0, x.rank()), [&](int64_t axis) {
    if (x.dim(axis) == sizes[axis] || surely_differ(x.dim(axis), 1)) return Dim(1);
    return x.dim(axis) == 1 && sizes[axis].is_global() ? sizes[axis] : Dim::unknown();
  });
  if (reps == Shape(reps.size(), 1)) return x;
  if (std::ranges::none_of(reps, &Dim::is_unknown)) return tile(x, shape_value(op, reps));
  const Ints ones(x.rank() - op->shape("shape")[0].value(), 1);
  const Expr given = cast_to(op["shape"], DType::Int64);
  const Expr wanted = ones.empty() ? given : concatenated({op.ints(ones), given}, 0);
  return tile(x, select(equal(shape(x), 1), wanted, 1));
}

Shape tiled_shape(const Op& op) {
  const Shape reps = sizes_in(op, "reps");
  require(std::ssize(reps) == op.rank(), "reps {} must have one entry for each axis of {}", reps, op.type());
  return map(iota(0, op.rank()), [&](int64_t axis) { return op.shape()[axis] * reps[axis]; });
}

Tensor tile_kernel(const Op& op) {
  const Tensor x = op.tensor();
  const Ints reps = op.ints("reps");
  Ints spaced;
  Ints spread;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    spaced = joined(spaced, {1, x.shape()[axis]});
    spread = joined(spread, {reps[axis], x.shape()[axis]});
  }
  return broadcast(x.reshaped(spaced), spread).reshaped(result_shape(op));
}

}  // namespace

const OpDef shape{
    .name = "shape",
    .operands = {data("x")},
    .infer =
        shaped(DType::Int64, [](const Op& op) { return Shape{op.type().has_rank() ? op.rank() : Dim::unknown()}; }),
    .kernel = [](const Op& op) { return Tensor::vector(fixed(op.shape())); },
    .defer = [](const Op& op) { return Constant(Tensor::vector(fixed(op.shape()))); },
    .elements = [](const Op& op) { return op.shape(); },
};

const OpDef reshape = view({.name = "reshape",
                            .operands = {data("x"), indices("shape")},
                            .attributes = {{"copy_zeros", false}},
                            .infer = shaped(reshaped_shape)});
const OpDef squeeze = view({.name = "squeeze",
                            .operands = {data("x"), maybe(indices("axes"))},
                            .infer = shaped(squeezed_shape),
                            .decompose = by_reshape});
const OpDef expand_dims = view({.name = "expand_dims",
                                .operands = {data("x"), indices("axes")},
                                .infer = shaped(expanded_shape),
                                .decompose = by_reshape});

const OpDef fill{
    .name = "fill",
    .operands = {indices("shape"), data("value")},
    .infer =
        [](const Op& op) {
          expect_single(op, "value");
          return Types{tensor_type(op.dtype("value"), [&] { return sizes_in(op, "shape"); })};
        },
    .kernel = [](const Op& op) { return broadcast(op.tensor("value").reshaped({}), result_shape(op)); },
    .decompose = [](Rewriter& op) { return broadcast_to(reshaped(op["value"], {}), op["shape"]); },
    .moves_data = true,
};

const OpDef range_1d{
    .name = "range_1d",
    .operands = {data("start"), data("end"), data("step")},
    .accepts = Accepts::Numbers,
    .infer = shaped(range_shape),
    .kernel = range_kernel,
};

const OpDef broadcast_to{
    .name = "broadcast_to",
    .operands = {data("x"), indices("shape")},
    .infer = shaped([](const Op& op) { return broadcast(op.shape(), sizes_in(op, "shape")); }),
    .kernel = [](const Op& op) { return broadcast(op.tensor(), result_shape(op)); },
    .decompose = broadcast_by_tile,
    .moves_data = true,
};

const OpDef tile{
    .name = "tile",
    .operands = {data("x"), indices("reps")},
    .infer = shaped(tiled_shape),
    .kernel = tile_kernel,
    .moves_data = true,
};

void add_shaping_ops(OpTable& table) {
  table.add("shaping", {shape, reshape, squeeze, expand_dims, fill, range_1d, broadcast_to, tile});
}

}  // namespace graphmill::ops
