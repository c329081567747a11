#pragma once

#include "ops/define.h"
#include "support/parallel.h"
#include "tensor/strided.h"

// Makes element-wise ops from a formula, which is instantiated for each compute type that the op accepts.
namespace graphmill::ops {

template <Accepts Accepted, class Work>
Tensor with_accepted_type(DType dtype, const Work& work) {
  if constexpr (Accepted == Accepts::Floats) {
    return with_float_type(dtype, work);
  } else if constexpr (Accepted == Accepts::Integers || Accepted == Accepts::Bools) {
    return with_integer_type(dtype, work);
  } else {
    return with_compute_type(dtype, work);
  }
}

/// Makes integer overflow wrap, where C++ leaves it undefined.
template <class Operation>
constexpr auto wrapping = []<class T>(T x, T y) {
  using Bits = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  return static_cast<T>(Operation()(static_cast<Bits>(x), static_cast<Bits>(y)));
};

/// The greater and the lesser, or NaN if either is.
constexpr auto greater_of = [](auto x, auto y) { return y > x || std::isnan(y) ? y : x; };
constexpr auto lesser_of = [](auto x, auto y) { return y < x || std::isnan(y) ? y : x; };

/// The definition of an element-wise op without its kernel: `rest` with a name and a signature.
OpDef pointwise(std::string name, std::vector<OperandSpec> operands, Accepts accepts, OpDef rest);

/// From a function of (in, out, count).
template <Accepts Accepted, class Loop>
OpDef unary_loop(std::string name, Loop loop, OpDef rest = {}) {
  rest.kernel = [loop](const Op& op) {
    return with_accepted_type<Accepted>(op.dtype(), [&]<class T>(T) {
      const Tensor x = widened(op);
      Tensor result = Tensor::uninitialised(x.dtype(), x.shape());
      parallel_stretches(x.size(), [&](int64_t first, int64_t count) {
        loop(x.data<T>().data() + first, result.data<T>().data() + first, count);
      });
      return result;
    });
  };
  return pointwise(std::move(name), {data("x")}, Accepted, std::move(rest));
}

template <Accepts Accepted, class Formula>
OpDef unary(std::string name, Formula formula, OpDef rest = {}) {
  const auto loop = [formula]<class T>(const T* in, T* out, int64_t count) {
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<T>(formula(in[i]));
  };
  return unary_loop<Accepted>(std::move(name), loop, std::move(rest));
}

template <Accepts Accepted, class Formula>
OpDef binary(std::string name, Formula formula, OpDef rest = {}) {
  rest.kernel = [formula](const Op& op) {
    return with_accepted_type<Accepted>(op.dtype(), [&]<class T>(T) {
      using Result = decltype(formula(T{}, T{}));
      const Tensor x = widened(op, "x");
      const Tensor y = widened(op, "y");
      Tensor result = Tensor::uninitialised(dtype_of<Result>(), result_shape(op));
      const auto strides = [&](const Tensor& operand) { return broadcast_strides(operand.shape(), result.rank()); };
      parallel_runs(result.shape(), strides(x), strides(y), [&](Run run) {
        const T* a = x.data<T>().data() + run.offset[0];
        const T* b = y.data<T>().data() + run.offset[1];
        Result* out = result.data<Result>().data() + run.first;
        const auto loop = [&](auto a_step, auto b_step) {
          for (int64_t i = 0; i < run.length; ++i) out[i] = formula(a[i * a_step], b[i * b_step]);
        };
        // Steps that the compiler knows give vector code.
        if constexpr (std::is_same_v<T, float>) {
          if (run.step[0] == 1 && run.step[1] == 1) return loop(std::true_type(), std::true_type());
          if (run.step[0] == 1 && run.step[1] == 0) return loop(std::true_type(), std::false_type());
        }
        loop(run.step[0], run.step[1]);
      });
      return result;
    });
  };
  return pointwise(std::move(name), {data("x"), data("y")}, Accepted, std::move(rest));
}

/// An `elements` rule, from what the op does to one element of each operand.
std::function<Shape(const Op&)> symbolically(std::function<Dim(const Shape& operands)> formula);

}  // namespace graphmill::ops
