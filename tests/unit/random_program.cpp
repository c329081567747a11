#include "unit/random_program.h"

#include <numbers>

#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/control.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/normalisation.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "ops/window.h"

namespace graphmill {
namespace {

class Generator {
 public:
  Generator(Program& program, std::mt19937& generator)
      : builder_(program, Builder::Folding::Off), random_(&generator) {}

  void fill(Program& program) {
    Shape shape = map(iota(0, 2 + below(3)), [&](int64_t) { return Dim(one_of<int64_t>({1, 2, 2, 3, 4, 4})); });
    for (const char* symbol : {"n", "m"}) {
      if (below(3) == 0) shape[below(std::ssize(shape))] = Dim(Symbol{symbol});
    }
    for (const char* name : {"a", "b"}) keep(builder_.use(&program.add_input(name, {DType::Float32, shape})));
    for (int64_t steps = 2 + below(10); steps > 0; --steps) {
      try {
        keep(step(below(5) == 0 ? one_of(values_) : values_.back()));
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the step does not fit that value
      }
    }
    std::vector<Program::Output> outputs{{"y", values_.back().get()}};
    while (below(3) == 0) outputs.push_back({fmt::format("y{}", outputs.size()), one_of(values_).get()});
    program.set_outputs(outputs);
  }

 private:
  int64_t below(int64_t count) { return static_cast<int64_t>((*random_)() % std::max<int64_t>(count, 1)); }
  bool flip() { return below(2) == 0; }

  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[below(std::ssize(choices))];
  }

  /// Makes a value one that later steps and the outputs may read.
  Expr keep(const Expr& x) {
    const Dim size = product(x.shape()).substitute([](const Symbol&) { return 3; });
    require(x.rank() > 0 && x.rank() <= 6 && surely_at_most(size, 600), "too large");
    return values_.emplace_back(x);
  }

  Expr weight(const Ints& shape) { return builder_.constant(random_floats(*random_, shape)); }
  double nearly(double number) { return below(8) == 0 ? number * 1.25 : number; }

  /// A constant that broadcasts against `x`, and now and then widens it.
  Expr constant_for(const Expr& x) {
    Ints shape = map(sublist(joined({1}, x.shape()), below(x.rank() + 2)), [&](const Dim& size) -> int64_t {
      return size == 1 && below(6) == 0 ? 2 : size.is_constant() && below(3) == 0 ? size.value() : 1;
    });
    return below(3) == 0
               ? builder_.constant(Tensor::of(shape, Reals(element_count(shape), flip() ? 1 : 0)).cast(x.dtype()))
               : weight(shape);
  }

  Expr partner_for(const Expr& x) {
    Exprs alike;
    std::ranges::copy_if(values_, std::back_inserter(alike), [&](const Expr& y) { return y.shape() == x.shape(); });
    return alike.empty() ? x : one_of(alike);
  }

  Ints some_permutation(int64_t rank) {
    Ints perm = iota(0, rank);
    for (int64_t i = rank - 1; i > 0; --i) std::swap(perm[i], perm[below(i + 1)]);
    return perm;
  }

  Expr step(const Expr& x) {
    using Step = Expr (Generator::*)(const Expr&);
    const auto chosen =
        one_of<Step>({&Generator::arithmetic, &Generator::arithmetic, &Generator::turn, &Generator::turn,
                      &Generator::view, &Generator::view, &Generator::cut_or_join, &Generator::layer,
                      &Generator::activation, &Generator::norm, &Generator::attention, &Generator::control});
    return (this->*chosen)(x);
  }

  Expr arithmetic(const Expr& x) {
    Expr y = flip() ? constant_for(x) : partner_for(x);
    if (below(5) == 0) y = ops::broadcast_to(y, ops::shape(x));
    const auto* op = one_of<const OpDef*>({&ops::add, &ops::sub, &ops::mul, &ops::maximum, &ops::minimum});
    return flip() ? (*op)(x, y) : (*op)(y, x);
  }

  Expr turn(const Expr& x) {
    const Ints perm = some_permutation(x.rank());
    const Expr y = keep(ops::transpose({x}, {{"perm", perm}}));
    return flip() ? y : transposed(keep(step(y)), ops::inverse_permutation(perm));
  }

  Expr view(const Expr& x) {
    const int64_t axis = below(x.rank());
    const Shape before = sublist(x.shape(), 0, axis);
    const auto as = [&](const Expr& y, const Shape& shape) { return ops::reshape(y, shape_value(builder_, shape)); };
    switch (below(6)) {
      case 0: return ops::expand_dims(x, Ints{axis});
      case 1: return ops::squeeze(x, Ints{std::ranges::find(x.shape(), 1) - x.shape().begin()});
      case 2: return as(x, joined(joined(before, {2, x.dim(axis).value() / 2}), sublist(x.shape(), axis + 1)));
      case 3: return as(x, picked(x.shape(), some_permutation(x.rank())));
      case 4: return as(x, joined(joined(before, {x.dim(axis) * x.dim(axis + 1)}), sublist(x.shape(), axis + 2)));
      default: return as(keep(step(keep(as(x, {product(sublist(x.shape(), 0, -1)), x.dim(-1)})))), x.shape());
    }
  }

  Expr cut_or_join(const Expr& x) {
    const int64_t axis = below(x.rank());
    const auto pad = [&](const Expr& y) {
      return ops::pad(y, map(iota(0, 2 * y.rank()), [&](int64_t) { return below(4) / 3; }), flip() ? 0 : 1);
    };
    const auto slice = [&](const Expr& y) {
      const bool backward = below(3) == 0;
      return ops::slice_by_index(y, Ints{backward ? -1 - below(2) : below(2)},
                                 Ints{backward ? -9 : one_of<int64_t>({9, 3, -1})}, Ints{flip() ? axis : -1},
                                 Ints{(backward ? -1 : 1) * (1 + below(2))});
    };
    switch (below(5)) {
      case 0: return pad(keep(pad(x)));
      case 1: return slice(keep(slice(x)));
      case 2: return concatenated({keep(sliced(x, axis, 1, to_the_end)), keep(sliced(x, axis, 0, 1))}, axis);
      case 3: return concatenated({keep(concatenated({x, partner_for(x)}, flip() ? axis : 0)), x}, axis);
      default: return reduced(ops::reduce_sum, x, {axis}, flip()) / 2;
    }
  }

  Expr product_or_conv(const Expr& x) {
    if (x.rank() < 3 || x.rank() > 4 || flip()) {
      const int64_t depth = x.dim(-1).value();
      return flip() ? ops::matmul(x, weight({depth, 1 + below(4)})) : ops::linear(x, weight({2, depth}), weight({2}));
    }
    const int64_t channels = x.dim(1).value();
    const int64_t groups = channels % 2 == 0 && flip() ? 2 : 1;
    const Ints kernel(x.rank() - 2, 2);
    if (flip()) return ops::conv_transpose({x, weight(joined({channels, 2}, kernel))}, {{"groups", groups}});
    const Expr input = keep(padded(x, Shape(kernel.size(), 1), Shape(kernel.size(), below(2)), below(4) == 0 ? 1 : 0));
    return ops::conv({input, weight(joined({4, channels / groups}, kernel)), flip() ? weight({4}) : Expr()},
                     {{"groups", groups}});
  }

  Expr layer(const Expr& x) {
    Expr y = keep(product_or_conv(x));
    if (below(3) == 0) y = keep(transposed(y, some_permutation(y.rank())));
    if (flip()) return arithmetic(keep(arithmetic(y)));
    const Ints channels{y.dim(1).value()};
    const Expr variance = builder_.constant(Tensor::of(channels, Reals(channels[0], 0.5)).cast(y.dtype()));
    return ops::batch_norm(y, weight(channels), variance, weight(channels), weight(channels));
  }

  Expr activation(const Expr& x) {
    switch (below(8)) {
      case 0: return x * keep(ops::sigmoid(x));
      case 1: return x * keep(ops::erf(x / nearly(std::numbers::sqrt2)) + nearly(1)) * 0.5;
      case 2:
        return x * 0.5 * (ops::tanh((x + ops::pow(x, 3) * nearly(0.044715)) * std::sqrt(2 / std::numbers::pi)) + 1);
      case 3: return x * keep(ops::clip(x + nearly(3), 0, 6)) / 6;
      case 4: return ops::maximum(x, x * constant_for(x));
      case 5: return keep(ops::relu(x)) + constant_for(x) * ops::relu(-x);
      case 6: return cast_to(cast_to(x, DType::Float64), DType::Float32);
      default: return ops::softmax({x}, {{"axis", flip() ? -1 : below(x.rank())}});
    }
  }

  Expr norm(const Expr& x) {
    if (below(4) == 0) {
      const Expr groups = reshaped(x, {x.dim(0), 2, x.dim(1).value() / 2 * product(sublist(x.shape(), 2))});
      require(x.dim(1).value() % 2 == 0, "odd channels");
      return arithmetic(keep(reshaped(ops::instance_norm({groups}, {{"epsilon", 0.25}}), x.shape())));
    }
    const Ints axes = flip() ? iota(below(x.rank()), x.rank()) : Ints{below(x.rank())};
    const Expr centred = flip() ? x : keep(x - reduced(ops::reduce_mean, x, below(8) == 0 ? Ints{0} : axes));
    const Expr variance = reduced(ops::reduce_mean, centred * centred, axes) + 0.25;
    return arithmetic(keep(flip() ? centred / ops::sqrt(variance) : centred * ops::rsqrt(variance)));
  }

  Expr attention(const Expr& x) {
    const Expr key = moved_axis(ops::tanh(partner_for(x)), -1, -2);
    Expr scores = keep(ops::matmul(ops::tanh(x) * 0.5, key));
    if (flip()) scores = keep(scores + constant_for(scores));
    if (flip()) scores = keep(scores / 2);
    const bool is_guarded = flip();
    if (is_guarded) scores = scores + ops::select(constant_for(scores) > 0, 0, -HUGE_VAL);
    const Expr weights = ops::softmax({scores}, {{"axis", below(6) == 0 ? -2 : -1}});
    return ops::matmul(is_guarded ? ops::select(ops::is_nan(weights), 0, weights) : weights, partner_for(x));
  }

  Expr control(const Expr& x) {
    const Expr y = partner_for(x);
    if (flip()) {
      const Expr pred = flip() ? builder_.scalar(flip() ? 1 : 0, DType::Bool)
                               : reduced(ops::reduce_max, values_[0], iota(0, values_[0].rank()), false) > 1.5;
      const auto first = [&](const Exprs&) { return ops::tanh(x) * 1; };
      const auto second = [&](const Exprs&) { return x * ops::sigmoid(x) + y; };
      return builder_.build_all(ops::cond, {pred}, {}, {first, second})[0];
    }
    const bool swaps = flip();
    const auto body = [&](const Exprs& state) {
      return Exprs{builder_.scalar(1, DType::Bool), ops::tanh(state[1] + state[2]), state[swaps ? 1 : 2]};
    };
    return builder_.build_all(ops::for_loop, {below(3), Operand(), x, y}, {}, {body})[below(2)];
  }

  Builder builder_;
  std::mt19937* random_;
  Exprs values_;
};

}  // namespace

Program random_program(std::mt19937& generator) {
  Program program;
  Generator(program, generator).fill(program);
  return program;
}

Tensor random_floats(std::mt19937& generator, const Ints& shape) {
  std::vector<float> values(element_count(shape));
  for (float& value : values) value = static_cast<float>(generator() % 33) / 8 - 2;
  return Tensor::of(shape, values);
}

}  // namespace graphmill
