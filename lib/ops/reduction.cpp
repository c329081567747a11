#include "ops/reduction.h"

#include "ir/fold.h"
#include "ops/algebra.h"
#include "ops/indexing.h"
#include "ops/pointwise.h"

namespace graphmill::ops {
namespace {

Shape without_axes(const Shape& shape, const Ints& axes, bool keep_dims) {
  Shape result;
  for (const int64_t axis : iota(0, std::ssize(shape))) {
    if (keep_dims || !contains(axes, axis)) result.push_back(contains(axes, axis) ? 1 : shape[axis]);
  }
  return result;
}

Shape reduced_shape(const Op& op) {
  if (op.is_constant("axes")) return without_axes(op.shape(), op.axes(), op.flag("keep_dims"));
  return unknown_shape(std::max<int64_t>(op.rank() - (op.flag("keep_dims") ? 0 : std::ssize(op.elements("axes"))), 0));
}

OpDef reduction(std::string name, OpDef rest) {
  rest.name = std::move(name);
  rest.operands = {data("x"), maybe(indices("axes"))};
  rest.attributes = {{"keep_dims", false}};
  rest.infer = shaped(reduced_shape);
  rest.is_reduction = true;
  return rest;
}

/// Floats are summed as doubles, so that a long axis loses no digits.
template <class T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;

/// `start` gives the result for no elements.
template <class Combine>
OpDef::Kernel folding(double (*start)(DType), Combine combine) {
  return [=](const Op& op) {
    return with_compute_type(op.dtype(), [&]<class T>(T) {
      const Tensor x = widened(op);
      const Ints kept = fixed(without_axes(op.shape(), op.axes(), true));
      const Tensor result =
          broadcast(Tensor::scalar(start(op.dtype()))
                        .cast(dtype_of<Total<T>>(), is_float(op.dtype()) ? Overflow::Allow : Overflow::Saturate),
                    kept);
      for_each_run(x.shape(), row_major_strides(x.shape()), broadcast_strides(kept, x.rank()), [&](Run run) {
        const T* in = x.data<T>().data() + run.first;
        auto* out = result.data<Total<T>>().data() + run.offset[1];
        if (run.step[1] == 0) {
          *out = std::accumulate(in, in + run.length, *out, [&](Total<T> a, Total<T> b) { return combine(a, b); });
          return;
        }
        for (int64_t i = 0; i < run.length; ++i) out[i * run.step[1]] = combine(out[i * run.step[1]], Total<T>(in[i]));
      });
      return result.reshaped(result_shape(op));
    });
  };
}

/// The reduction `def` of another operand, over the axes of `op`.
Expr over_axes(Rewriter& op, const OpDef& def, const Expr& x) { return def({x, op["axes"]}, op->attributes()); }

Expr mean_by_sum(Rewriter& op) {
  const Expr total = over_axes(op, reduce_sum, op["x"]);
  const Expr count = cast_to(size_value(op, product(picked(op->shape(), op->axes()))), op->dtype());
  return is_float(op->dtype()) ? total / count : trunc_div(total, count);
}

Expr log_sum_exp_by_shift(Rewriter& op) {
  const Expr peak = clip(reduced(reduce_max, op["x"], op->axes()), lowest(op->dtype()), highest(op->dtype()));
  const Expr result = log(reduced(reduce_sum, exp(op["x"] - peak), op->axes())) + peak;
  return op->flag("keep_dims") ? result : squeezed(result, op->axes());
}

/// An order in which NaN is the greatest.
template <class T>
bool precedes(T a, T b, bool ascending) {
  return ascending ? !std::isnan(a) && !(a >= b) : !std::isnan(b) && !(a <= b);
}

/// The positions of the first `k` elements of each line, were it sorted.
Tensor leading_positions(const Op& op, int64_t k, bool ascending, bool latest_first, Ints shape) {
  const Tensor x = widened(op);
  const AxisSplit in(x.shape(), op.axis());
  require(k <= in.length, "asks for {} of {} elements", k, in.length);
  Tensor result(DType::Int64, std::move(shape));
  with_compute_type(x.dtype(), [&]<class T>(T) {
    in.for_each_line([&](int64_t o, int64_t i) {
      Ints order = iota(0, in.length);
      std::partial_sort(order.begin(), order.begin() + k, order.end(), [&](int64_t a, int64_t b) {
        const T first = x.data<T>()[in.offset(o, a, i)];
        const T second = x.data<T>()[in.offset(o, b, i)];
        if (precedes(first, second, ascending)) return true;
        return !precedes(second, first, ascending) && (latest_first ? a > b : a < b);
      });
      for (int64_t place = 0; place < k; ++place) result.data<int64_t>()[(o * k + place) * in.inner + i] = order[place];
    });
  });
  return result;
}

OpDef arg_reduction(std::string name, bool ascending) {
  return {
      .name = std::move(name),
      .operands = {data("x")},
      .attributes = {{"axis", -1}, {"keep_dims", false}, {"select_last", false}},
      .accepts = Accepts::Numbers,
      .infer = shaped(DType::Int64,
                      [](const Op& op) { return without_axes(op.shape(), {op.axis()}, op.flag("keep_dims")); }),
      .kernel =
          [=](const Op& op) { return leading_positions(op, 1, ascending, op.flag("select_last"), result_shape(op)); },
      .decompose = [](Rewriter& op) -> Exprs {
        if (!op->flag("select_last")) return {};
        const Expr from_end = op.rebuild({{"x", reversed(op["x"], op->axis())}}, {{"select_last", false}})[0];
        return size_value(op, op->shape()[op->axis()] - 1) - from_end;
      },
      .is_reduction = true,
  };
}

/// Doubles the reach of each element at every step.
Expr scan_by_doubling(Rewriter& op, const OpDef& combine, double neutral) {
  const int64_t axis = op->axis();
  const Dim length = op->shape()[axis];
  const auto shifted = [&](const Expr& x, int64_t by) {
    Shape before(x.rank() - axis, 0);
    before[0] = by;
    return sliced(padded(x, before, Shape(before.size(), 0), neutral), axis, 0, length);
  };
  const auto turned = [&](const Expr& x) { return op->flag("reverse") ? reversed(x, axis) : x; };
  const auto longest = length.bounds().max < largest_dim ? static_cast<int64_t>(length.bounds().max) : length.value();
  Expr x = op->flag("exclusive") ? shifted(turned(op["x"]), 1) : turned(op["x"]);
  for (int64_t reach = 1; reach < longest; reach *= 2) x = combine(x, shifted(x, reach));
  return turned(x);
}

template <class Operation>
OpDef scan(const char* name, const OpDef& combine, int neutral) {
  const auto kernel = [neutral](const Op& op) {
    Tensor x = widened(op).copy();
    const AxisSplit lines(x.shape(), op.axis());
    const bool exclusive = op.flag("exclusive");
    const bool reverse = op.flag("reverse");
    with_compute_type(x.dtype(), [&]<class T>(T) {
      lines.for_each_line([&](int64_t o, int64_t i) {
        Total<T> total = neutral;
        for (int64_t step = 0; step < lines.length; ++step) {
          T& element = x.data<T>()[lines.offset(o, reverse ? lines.length - 1 - step : step, i)];
          const Total<T> before = std::exchange(total, wrapping<Operation>(total, Total<T>(element)));
          element = static_cast<T>(exclusive ? before : total);
        }
      });
    });
    return x;
  };
  return {
      .name = name,
      .operands = {data("x"), indices("axis")},
      .attributes = {{"exclusive", false}, {"reverse", false}},
      .accepts = Accepts::Numbers,
      .infer = same_type,
      .kernel = kernel,
      .decompose = [&combine, neutral](Rewriter& op) { return scan_by_doubling(op, combine, neutral); },
  };
}

Types topk_types(const Op& op) {
  expect_single(op, "k");
  const Type values = tensor_type(op.dtype(), [&] {
    Shape shape = op.shape();
    const Dim k = op.elements("k")[0];
    require(!surely_at_most(shape[op.axis()] + 1, k), "k is {}, but the axis has {} elements", k, shape[op.axis()]);
    shape[op.axis()] = k;
    return shape;
  });
  return {values, values.with_dtype(DType::Int64)};
}

Tensors topk_kernel(const Op& op) {
  const Tensor found = leading_positions(op, op.integer("k"), op.flag("ascending"), false, result_shape(op));
  return {compute(gather_along_axis, {op.constant(), found}, {{"axis", op.axis()}})[0], found};
}

}  // namespace

const OpDef reduce_sum = reduction(
    "reduce_sum", {.accepts = Accepts::Numbers, .kernel = folding([](DType) { return 0.0; }, wrapping<std::plus<>>)});
const OpDef reduce_prod =
    reduction("reduce_prod", {.accepts = Accepts::Numbers,
                              .kernel = folding([](DType) { return 1.0; }, wrapping<std::multiplies<>>),
                              .elements = [](const Op& op) {
                                return op.rank() == 1 && op.axes() == Ints{0} ? Shape{product(op.elements())} : Shape();
                              }});
const OpDef reduce_max =
    reduction("reduce_max",
              {.kernel = folding([](DType dtype) { return is_float(dtype) ? -HUGE_VAL : lowest(dtype); }, greater_of)});
const OpDef reduce_min =
    reduction("reduce_min",
              {.kernel = folding([](DType dtype) { return is_float(dtype) ? HUGE_VAL : highest(dtype); }, lesser_of)});

const OpDef reduce_mean = reduction("reduce_mean", {.accepts = Accepts::Numbers, .decompose = mean_by_sum});
const OpDef reduce_sum_square = reduction(
    "reduce_sum_square", {.accepts = Accepts::Numbers,
                          .decompose = [](Rewriter& op) { return over_axes(op, reduce_sum, square(op["x"])); }});
const OpDef reduce_l1_norm = reduction("reduce_l1_norm", {.accepts = Accepts::Numbers, .decompose = [](Rewriter& op) {
                                                            return over_axes(op, reduce_sum, abs(op["x"]));
                                                          }});
const OpDef reduce_l2_norm = reduction("reduce_l2_norm", {.accepts = Accepts::Floats, .decompose = [](Rewriter& op) {
                                                            return sqrt(over_axes(op, reduce_sum_square, op["x"]));
                                                          }});
const OpDef reduce_log_sum = reduction("reduce_log_sum", {.accepts = Accepts::Floats, .decompose = [](Rewriter& op) {
                                                            return log(over_axes(op, reduce_sum, op["x"]));
                                                          }});
const OpDef reduce_log_sum_exp =
    reduction("reduce_log_sum_exp", {.accepts = Accepts::Floats, .decompose = log_sum_exp_by_shift});

const OpDef reduce_argmax = arg_reduction("reduce_argmax", false);
const OpDef reduce_argmin = arg_reduction("reduce_argmin", true);

const OpDef cumsum = scan<std::plus<>>("cumsum", add, 0);
const OpDef cumprod = scan<std::multiplies<>>("cumprod", mul, 1);

const OpDef topk{
    .name = "topk",
    .operands = {data("x"), indices("k")},
    .attributes = {{"axis", -1}, {"ascending", false}},
    .accepts = Accepts::Numbers,
    .infer = topk_types,
    .kernel = topk_kernel,
    .result_count = 2,
};

void add_reduction_ops(OpTable& table) {
  table.add("reduction",
            {reduce_sum, reduce_prod, reduce_max, reduce_min, reduce_mean, reduce_sum_square, reduce_l1_norm,
             reduce_l2_norm, reduce_log_sum, reduce_log_sum_exp, reduce_argmax, reduce_argmin, cumsum, cumprod, topk});
}

}  // namespace graphmill::ops
