#include "ops/signal.h"

#include <numbers>

#include "frontends/onnx/table.h"
#include "ops/control.h"
#include "ops/coordinates.h"

namespace graphmill::from_onnx {
namespace {

Expr transform(const Node& node, int64_t axis) {
  return ops::dft({node.input(0), node.optional_input(1)}, updated(node.attributes(), {{"axis", axis}}));
}

/// A branch for each of the `choices` that `axis` may name at run time.
Exprs transform_along_any(const Node& node, const Expr& axis, const Ints& choices) {
  if (choices.size() <= 1) return transform(node, choices.empty() ? 0 : choices[0]);
  return node.builder().build_all(ops::cond, {ops::equal(axis, choices[0])}, {},
                                  {[&](const Exprs&) { return transform(node, choices[0]); },
                                   [&](const Exprs&) { return transform_along_any(node, axis, sublist(choices, 1)); }});
}

Exprs dft(Node& node) {
  const Expr axis = node.optional_input(2);
  if (!axis) return transform(node, node.opset() < 20 ? node.integer("axis", 1) : -2);
  if (axis->constant()) return transform(node, axis->constant()->load().item<int64_t>());
  const Expr x = node.input(0);
  Ints choices = iota(0, x.rank() - 1);
  // One frequency would be half of an empty signal.
  if (node.flag("inverse") && node.flag("onesided") && !node.optional_input(1))
    std::erase_if(choices, [&](int64_t choice) { return x.dim(choice) == 1; });
  return transform_along_any(node, wrapped(axis, x.rank()), choices);
}

Expr stft(Node& node) {
  Builder& builder = node.builder();
  const Expr signal = node.input(0).rank() == 2 ? unsqueezed(node.input(0), {2}) : node.input(0);
  const Expr window = node.optional_input(2);
  const Expr total = size_value(builder, signal.dim(1));
  Expr length = node.optional_input(3) ? scalar_as(node.input(3), DType::Int64) : total;
  if (window) length = size_value(builder, window.dim(0));
  const Expr step = scalar_as(node.input(1), DType::Int64);
  const Expr starts = positions_below(ops::floor_div(total - length, step) + 1) * step;
  const Expr frames = gathered(signal, unsqueezed(starts, {1}) + positions_below(length), 1);
  return ops::dft({affine(frames, along(window, 0, 2), {})}, {{"onesided", node.flag("onesided", true)}});
}

/// The sum of `weights[k]` times the cosine that makes k turns over the window.
Importer cosine_window(Reals weights) {
  return [weights = std::move(weights)](Node& node) {
    const DType dtype = node.dtype("output_datatype", DType::Float32);
    const Expr size = scalar_as(node.input(0), coordinate_type(dtype));
    const Expr period = node.flag("periodic", true) ? size : size - 1;
    const Expr angles = cast_to(positions_below(node.input(0)), size.dtype()) * (2 * std::numbers::pi / period);
    Expr window = ops::cos(angles) * weights[1] + weights[0];
    for (std::size_t k = 2; k < weights.size(); ++k) window = window + ops::cos(angles * k) * weights[k];
    return cast_to(window, dtype);
  };
}

/// Triangles whose corners are evenly spaced in mels, and rounded down to a frequency of the transform.
Expr mel_weight_matrix(Node& node) {
  const auto number = [&](std::size_t position) { return scalar_as(node.input(position), DType::Float64); };
  const auto mels = [](const Expr& hertz) { return ops::log(hertz / 700 + 1); };
  const Expr lowest = mels(number(3));
  const Expr step = (mels(number(4)) - lowest) / (number(0) + 2);
  const Expr band = cast_to(positions_below(node.input(0)), DType::Float64);
  const Exprs corners = map(iota(0, 3), [&](int64_t i) {
    return ops::floor((ops::exp((band + i) * step + lowest) - 1) * 700 * (number(1) + 1) / number(2));
  });
  const Expr frequency =
      unsqueezed(cast_to(positions_below(ops::floor_div(node.input(1), 2) + 1), DType::Float64), {1});
  const Expr reach = ops::select(frequency < corners[1], corners[1] - corners[0], corners[2] - corners[1]);
  const Expr weights = ops::maximum(1 - ops::abs(frequency - corners[1]) / ops::maximum(reach, 1), 0);
  return cast_to(weights, node.dtype("output_datatype", DType::Float32));
}

}  // namespace

void add_signal_importers(Table& table) {
  table.add("DFT", dft);
  table.add("STFT", stft);
  table.add("HannWindow", cosine_window({0.5, -0.5}));
  table.add("HammingWindow", cosine_window({25.0 / 46, -21.0 / 46}));
  table.add("BlackmanWindow", cosine_window({0.42, -0.5, 0.08}));
  table.add("MelWeightMatrix", mel_weight_matrix);
}

}  // namespace graphmill::from_onnx
