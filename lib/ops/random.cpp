#include "ops/random.h"

#include <random>

#include "ops/define.h"

namespace graphmill::ops {
namespace {

Types noise_type(const Op& op) {
  const DType dtype = parse_dtype(op.text("dtype"));
  require(is_float(dtype), "dtype must be a float, not {}", dtype);
  expect_rank(op, "shape", 1);
  return {tensor_type(dtype, [&] { return op.elements("shape"); })};
}

/// `scaled` makes a number of the distribution in its standard form fit the two attributes.
template <template <class> class Distribution>
OpDef noise(const std::string& name, const AttributeSpec& first, const AttributeSpec& second,
            double (*scaled)(double standard, double first, double second)) {
  const auto kernel = [=](const Op& op) {
    std::minstd_rand0 engine(op.integer("seed") < 0 ? std::random_device()() : op.integer("seed"));
    return with_float_type(op.result().dtype(), [&]<class T>(T) {
      const double a = op.real(first.name);
      const double b = op.real(second.name);
      Distribution<T> standard;
      Tensor result = Tensor::uninitialised(dtype_of<T>(), result_shape(op));
      for (T& element : result.data<T>()) element = static_cast<T>(scaled(standard(engine), a, b));
      return result;
    });
  };
  return {.name = name,
          .operands = {indices("shape")},
          .attributes = {first, second, {"dtype", DType::Float32}, {"seed", -1}},
          .infer = noise_type,
          .kernel = kernel,
          .has_effects = true};
}

}  // namespace

const OpDef random_uniform =
    noise<std::uniform_real_distribution>("random_uniform", {"low", 0.0}, {"high", 1.0},
                                          [](double x, double low, double high) { return low + x * (high - low); });
const OpDef random_normal =
    noise<std::normal_distribution>("random_normal", {"mean", 0.0}, {"stddev", 1.0},
                                    [](double x, double mean, double stddev) { return mean + x * stddev; });

Attributes reseeded(const Op& op, int64_t earlier_runs) {
  const bool has_seed = (op.is(random_uniform) || op.is(random_normal)) && op.integer("seed") >= 0;
  if (!has_seed || earlier_runs == 0) return op.attributes();
  std::seed_seq mixed{op.integer("seed"), earlier_runs};
  return updated(op.attributes(), {{"seed", std::mt19937(mixed)()}});
}

void add_random_ops(OpTable& table) { table.add("random", {random_uniform, random_normal}); }

}  // namespace graphmill::ops
