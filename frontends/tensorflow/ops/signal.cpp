#include "ops/signal.h"

#include <bit>

#include "frontends/tensorflow/table.h"
#include "ops/algebra.h"
#include "ops/formulas/signal.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "support/text.h"

// Fourier transforms, and the arithmetic on complex numbers that surrounds them.
namespace graphmill::from_tensorflow {
namespace {

Expr zeros_like(const Expr& x) { return ops::fill(ops::shape(x), Tensor::scalar(0, x.dtype())); }
Expr norm_squared(const Complex& z) { return ops::square(z.real) + ops::square(z.imaginary); }
Complex conjugate(const Complex& z) { return {z.real, -z.imaginary}; }
Complex operator*(const Complex& a, const Complex& b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

/// The parts as a last axis, as `dft` has them, and back.
Expr interleaved(const Complex& z) { return stacked({z.real, z.imaginary}, -1); }
Complex parted(const Expr& pairs) { return {gathered(pairs, 0, -1), gathered(pairs, 1, -1)}; }

/// Transforms the last `count` axes. A real transform has their lengths as an operand, and half of the last.
Importer transform(int64_t count, bool is_real, bool is_inverse) {
  return [=](const Node& node) -> Items {
    Expr x = is_real && !is_inverse ? unsqueezed(node.input(0), {-1}) : interleaved(node.item(0).complex());
    Ints axes = iota(-count, 0);
    if (!is_inverse) std::ranges::reverse(axes);
    for (const int64_t axis : axes) {
      const Expr length = is_real ? gathered(node.index_vector(1), count + axis, 0) : Expr();
      if (axis < -1 && length && length->scalar() == 1 && x.dim(axis - 1) == 1) continue;  // TFLite has only RFFT2D
      x = ops::dft({x, length}, {{"axis", axis - 1}, {"inverse", is_inverse}, {"onesided", is_real && axis == -1}});
    }
    return is_real && is_inverse ? Items(squeezed(x, {-1})) : parted(x);
  };
}

/// From [samples, channels] to [channels, frames, frequencies].
Expr spectrogram(const Node& node) {
  Builder& builder = *node.builder;
  const int64_t size = node.count("window_size");
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<std::uint64_t>(size)));
  const Expr hann = formulas::cosine_window(builder.ints({size}), {0.5, -0.5}, true, DType::Float32);
  const Expr signal = padded(transposed(node.input(0), {1, 0}), {0}, {length - size});
  const Expr spectrum = formulas::stft(unsqueezed(signal, {2}), builder.ints({node.count("stride")}),
                                       padded(hann, {0}, {length - size}), {}, true);
  const Expr power = norm_squared(parted(spectrum));
  return node.flag("magnitude_squared") ? power : ops::sqrt(power);
}

bool has_complex_operand(const Node& node) {
  return std::ranges::any_of(node.operands, [](const Item& item) { return item.get_if<Complex>() != nullptr; });
}

/// Gives ops a second importer, for complex operands. It is handed the first.
void extend(ImporterTable& table, std::string_view names,
            const std::function<Items(const Node&, const Importer&)>& complex) {
  for (const std::string_view name : split_text(names, ' ')) {
    table.add(name, [complex, real = table.get(std::string(name))](const Node& node) {
      return has_complex_operand(node) ? complex(node, real) : real(node);
    });
  }
}

Node with_parts(Node node, Expr Complex::* part) {
  for (Item& operand : node.operands) {
    if (const auto* number = operand.get_if<Complex>()) operand = Expr(number->*part);
  }
  return node;
}

Items part_by_part(const Node& node, const Importer& real) {
  const Items reals = real(with_parts(node, &Complex::real));
  const Items imaginaries = real(with_parts(node, &Complex::imaginary));
  return map(iota(0, std::ssize(reals)),
             [&](int64_t i) { return Item(Complex{reals[i].tensor(), imaginaries[i].tensor()}); });
}

Items cast(const Node& node) {
  const Item& x = node.item(0);
  const std::string type = node.text("DstT");
  if (!type.starts_with("complex"))
    return cast_to(x.get_if<Complex>() ? x.complex().real : node.input(0), node.dtype("DstT", DType::Float32));
  const Complex z = x.get_if<Complex>() ? x.complex() : Complex{x.tensor(), zeros_like(x.tensor())};
  const DType part = type == "complex64" ? DType::Float32 : DType::Float64;
  return Complex{cast_to(z.real, part), cast_to(z.imaginary, part)};
}

Complex complex(const Node& node) {
  const Expr real = node.input(0);
  const Expr imaginary = node.input(1);
  if (real.shape() == imaginary.shape()) return {real, imaginary};
  return {ops::broadcast_to(real, ops::shape(imaginary)), ops::broadcast_to(imaginary, ops::shape(real))};
}

void add_complex_importers(ImporterTable& table) {
  using N = const Node&;
  using Real = const Importer&;
  const auto z = [](N node, std::size_t position = 0) { return node.item(position).complex(); };
  table.add("Complex", complex);
  table.add("Real", [=](N node) { return z(node).real; });
  table.add("Imag", [=](N node) { return z(node).imaginary; });
  table.add("Conj", [=](N node) { return conjugate(z(node)); });
  table.add("ComplexAbs", [=](N node) { return ops::reduce_l2_norm(interleaved(z(node)), Ints{-1}); });
  table.add("Angle", [=, atan2 = table.get("Atan2")](N node) {
    return atan2({node.builder, node.callees, "Atan2", {z(node).imaginary, z(node).real}});
  });
  table.add("Cast", cast);
  extend(
      table,
      "Add AddV2 AddN Sub Neg Sum Mean Cumsum Reshape Squeeze ExpandDims Transpose Tile BroadcastTo Fill ZerosLike "
      "Concat ConcatV2 Pack Unpack Split SplitV Slice StridedSlice ReverseV2 Roll Pad PadV2 Gather GatherV2 GatherNd "
      "Select SelectV2",
      part_by_part);
  extend(table, "Shape Size Rank", [](N node, Real real) { return real(with_parts(node, &Complex::real)); });
  extend(table, "Mul", [=](N node, Real) { return z(node) * z(node, 1); });
  extend(table, "Div RealDiv", [=](N node, Real) {
    const Complex scaled = z(node) * conjugate(z(node, 1));
    const Expr norm = norm_squared(z(node, 1));
    return Complex{scaled.real / norm, scaled.imaginary / norm};
  });
  extend(table, "Exp", [=](N node, Real) {
    const Expr radius = ops::exp(z(node).real);
    return Complex{radius * ops::cos(z(node).imaginary), radius * ops::sin(z(node).imaginary)};
  });
}

}  // namespace

void add_signal_importers(ImporterTable& table) {
  for (int64_t count = 1; const char* suffix : {"", "2D", "3D"}) {
    for (const std::string_view kind : {"", "I", "R", "IR"})
      table.add(fmt::format("{}FFT{}", kind, suffix), transform(count, kind.ends_with('R'), kind.starts_with('I')));
    ++count;
  }
  table.add("AudioSpectrogram", spectrogram);
  add_complex_importers(table);
}

}  // namespace graphmill::from_tensorflow
