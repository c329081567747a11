#include "ops/window.h"

#include "ir/fold.h"
#include "ops/algebra.h"
#include "ops/define.h"
#include "tensor/strided.h"
#include "tensor/window.h"

namespace graphmill::ops {
namespace {

/// A list with `per_axis` entries for each spatial axis, none below `least`, which is also the default.
Ints spatial_list(const Op& op, std::string_view name, int64_t least, int64_t per_axis = 1) {
  const int64_t length = (op.rank() - 2) * per_axis;
  const Ints given = op.ints(name);
  require(given.empty() || std::ssize(given) == length, "{} {} must have {} entries for {}", name, given, length,
          op.type());
  for (const int64_t entry : given)
    require(entry >= least && entry <= largest_dim, "{} {} must be at least {}", name, given, least);
  return given.empty() ? Ints(length, least) : given;
}

std::vector<AttributeSpec> geometry_and(const std::vector<AttributeSpec>& more) {
  return joined<AttributeSpec>({{"strides", Ints()}, {"dilations", Ints()}, {"pad", Ints()}}, more);
}

AttributeSpec pad_type() { return choice("pad_type", {"custom", "same", "same_lower"}); }

void add_axis(Window& window, const Op& op, std::size_t axis) {
  const Dim& size = op.shape()[axis + 2];
  const int64_t stride = window.strides[axis];
  const int64_t extent = window.extent(axis);
  Dim& before = window.before[axis];
  Dim& after = window.after[axis];
  if (op.is(conv_transpose)) {
    window.output.push_back((size - 1) * stride + extent - before - after +
                            spatial_list(op, "output_padding", 0)[axis]);
    return;
  }
  if (op.text("pad_type") != "custom") {
    window.output.push_back(ceil_div(size, stride));
    const Dim total = max((window.output[axis] - 1) * stride + extent - size, 0);
    before = op.text("pad_type") == "same" ? total / 2 : total - total / 2;
    after = total - before;
    return;
  }
  const Dim room = size + before + after - extent;
  const bool rounds_up = !op.is(conv) && op.flag("ceil_mode");
  // Rounding up adds no window that would start in the padding.
  const Dim steps = rounds_up ? min(size + before - 1, room + stride - 1) / stride : room / stride;
  require(!surely_at_most(steps, -1), "a window of {} does not fit axis {} of {}", extent, axis + 2, op.type());
  window.output.push_back(steps + 1);
  if (rounds_up) window.overhang[axis] = max(steps * stride - room, 0);
}

Shape convolved_shape(const Op& op) {
  const int64_t groups = op.integer("groups");
  const Shape output = window_of(op).output;
  const Shape& weight = op.shape("weight");
  const bool forward = op.is(conv);
  require(groups > 0 && !surely_differ(weight[0] / groups * groups, weight[0]) &&
              !surely_differ(forward ? weight[1] * groups : weight[0], op.shape()[1]),
          "the channels of {} and of the weight {} do not fit {} groups", op.type(), weight, groups);
  const Dim channels = forward ? weight[0] : weight[1] * groups;
  expect_shape(op, "bias", {channels});
  return joined({op.shape()[0], channels}, output);
}

Shape pooled_shape(const Op& op) { return joined(sublist(op.shape(), 0, 2), window_of(op).output); }

Sliding sliding_of(const Op& op) {
  const Window window = window_of(op);
  return {fixed(sublist(op.shape(), 2)), fixed(window.output), window.kernel, window.strides, window.dilations,
          fixed(window.before)};
}

Tensor convolution_kernel(const Op& op) {
  Sliding sliding = sliding_of(op);
  if (op.is(conv_transpose)) std::swap(sliding.input, sliding.output);
  Tensor y =
      (op.is(conv) ? convolve : convolve_transposed)(widened(op), widened(op, "weight"), op.integer("groups"), sliding);
  if (!op.has("bias")) return y;
  return compute(add, {y, widened(op, "bias").reshaped(joined({y.shape()[1]}, Ints(y.rank() - 2, 1)))})[0];
}

/// For each tap of the kernel, what it sees in every window.
Exprs taps(const Window& window, const Expr& padded_x) {
  constexpr int64_t most_taps = 1 << 16;
  require(element_count(window.kernel) <= most_taps, "a window of {} is too large to spell out", window.kernel);
  Exprs views = padded_x;
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    Exprs finer;
    for (const Expr& view : views) {
      for (const int64_t tap : iota(0, window.kernel[axis])) {
        const int64_t begin = tap * window.dilations[axis];
        const int64_t stride = window.strides[axis];
        finer.push_back(sliced(view, axis + 2, begin, begin + (window.output[axis] - 1) * stride + 1, stride));
      }
    }
    views = finer;
  }
  return views;
}

Expr fully_padded(const Window& window, const Expr& x, double value) {
  const Shape after =
      map(iota(0, std::ssize(window.after)), [&](int64_t i) { return window.after[i] + window.overhang[i]; });
  return padded(x, window.before, after, value);
}

Expr combine_all(const OpDef& combine, const Exprs& views) {
  return std::accumulate(views.begin() + 1, views.end(), views[0],
                         [&](const Expr& a, const Expr& b) { return combine(a, b); });
}

Exprs taps_for_maximum(Rewriter& op) {
  return window_taps(window_of(*op), op["x"], is_float(op->dtype()) ? -HUGE_VAL : lowest(op->dtype()));
}

Expr average_by_taps(Rewriter& op) {
  const Window window = window_of(*op);
  const Expr ones = full(op, joined({1, 1}, sublist(op->shape(), 2)), 1, op->dtype());
  const Expr counted = padded(ones, window.before, window.after, op->flag("exclude_padding_from_average") ? 0 : 1);
  const Expr counts =
      combine_all(add, taps(window, padded(counted, Shape(window.overhang.size(), 0), window.overhang)));
  return combine_all(add, taps(window, fully_padded(window, op["x"], 0))) / counts;
}

Tensor average_kernel(const Op& op) {
  const Sliding sliding = sliding_of(op);
  Sliding counted = sliding;
  if (!op.flag("exclude_padding_from_average")) {
    const Ints after = fixed(window_of(op).after);
    for (std::size_t i = 0; i < after.size(); ++i)
      counted.input[i] += std::exchange(counted.pad_before[i], 0) + after[i];
  }
  const Tensor x = widened(op);
  const Tensor ones = broadcast(Tensor::scalar(1, x.dtype()), joined({1, 1}, counted.input));
  return compute(real_div, {window_sum(x, sliding), window_sum(ones, counted)})[0];
}

Expr lp_pool_by_average(Rewriter& op) {
  const Window window = window_of(*op);
  const double p = op->real("p");
  Expr mean = avg_pool({fully_padded(window, pow(abs(op["x"]), p), 0)},
                       {{"kernel_sizes", window.kernel}, {"strides", window.strides}, {"dilations", window.dilations}});
  for (const int64_t axis : iota(2, mean.rank())) mean = sliced(mean, axis, 0, window.output[axis - 2]);
  return pow(mean * element_count(window.kernel), 1 / p);
}

Expr max_positions_by_taps(Rewriter& op) {
  const Window window = window_of(*op);
  const Shape plane = sublist(op->shape(), 2);
  const Exprs values = taps_for_maximum(op);
  const Exprs places =
      taps(window, fully_padded(window, reshaped(positions(op, product(plane)), joined({1, 1}, plane)), -1));
  Expr best = values[0];
  Expr place = expanded(places[0], best.shape());
  for (std::size_t tap = 1; tap < values.size(); ++tap) {
    place = select((values[tap] > best) | (place < 0), places[tap], place);
    best = maximum(best, values[tap]);
  }
  return place;
}

OpDef pool(std::string name, OpDef rest) {
  rest.name = std::move(name);
  rest.operands = {data("x")};
  rest.attributes =
      geometry_and(joined({pad_type(), required("kernel_sizes", Ints()), {"ceil_mode", false}}, rest.attributes));
  if (!rest.infer) rest.infer = shaped(pooled_shape);
  return rest;
}

}  // namespace

Exprs window_taps(const Window& window, const Expr& x, double padding) {
  return taps(window, fully_padded(window, x, padding));
}

Tensor patches_of(const Op& convolution, const Tensor& x) {
  Program scratch;
  Value& image = scratch.add_input("x", {convolution.dtype(), to_shape(x.shape())});
  Value& filters = scratch.add_input("weight", convolution.type("weight"));
  const Op& twin = Builder(scratch).add_op(conv, {&image, &filters}, convolution.attributes());
  return unfolded(x.cast(DType::Float32), sliding_of(twin));
}

Window window_of(const Op& op) {
  require(op.rank() >= 3, "needs a batch, a channel and a spatial axis, not {}", op.type());
  const bool has_weight = op.def().has_operand("weight");
  if (has_weight) expect_rank(op, "weight", op.rank());
  Window window{
      .kernel = has_weight ? fixed(sublist(op.shape("weight"), 2)) : spatial_list(op, "kernel_sizes", 1),
      .strides = spatial_list(op, "strides", 1),
      .dilations = spatial_list(op, "dilations", 1),
      .overhang = Shape(op.rank() - 2, 0),
  };
  const Ints amounts = spatial_list(op, "pad", 0, 2);
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    window.before.emplace_back(amounts[2 * axis]);
    window.after.emplace_back(amounts[2 * axis + 1]);
    add_axis(window, op, axis);
  }
  return window;
}

const OpDef conv{
    .name = "conv",
    .operands = {data("x"), data("weight"), maybe(data("bias"))},
    .attributes = geometry_and({pad_type(), {"groups", 1}}),
    .accepts = Accepts::Numbers,
    .infer = shaped(convolved_shape),
    .kernel = convolution_kernel,
};

const OpDef conv_transpose{
    .name = "conv_transpose",
    .operands = {data("x"), data("weight"), maybe(data("bias"))},
    .attributes = geometry_and({{"output_padding", Ints()}, {"groups", 1}}),
    .accepts = Accepts::Floats,
    .infer = shaped(convolved_shape),
    .kernel = convolution_kernel,
};

const OpDef max_pool =
    pool("max_pool", {.accepts = Accepts::Numbers,
                      .kernel = [](const Op& op) { return window_max(widened(op), sliding_of(op)); },
                      .decompose = [](Rewriter& op) { return combine_all(maximum, taps_for_maximum(op)); }});
const OpDef max_pool_indices = pool(
    "max_pool_indices",
    {.accepts = Accepts::Numbers, .infer = shaped(DType::Int64, pooled_shape), .decompose = max_positions_by_taps});
const OpDef avg_pool = pool("avg_pool", {.attributes = {{"exclude_padding_from_average", false}},
                                         .accepts = Accepts::Floats,
                                         .kernel = average_kernel,
                                         .decompose = average_by_taps});
const OpDef lp_pool =
    pool("lp_pool", {.attributes = {{"p", 2.0}}, .accepts = Accepts::Floats, .decompose = lp_pool_by_average});

void add_window_ops(OpTable& table) {
  table.add("window", {conv, conv_transpose, max_pool, max_pool_indices, avg_pool, lp_pool});
}

}  // namespace graphmill::ops
