#include "ops/signal.h"

#include "frontends/onnx/table.h"
#include "ops/algebra.h"
#include "ops/formulas/control.h"
#include "ops/formulas/signal.h"

namespace graphmill::from_onnx {
namespace {

Expr transform(const Node& node, int64_t axis) {
  return ops::dft({node.input(0), node.optional_input(1)}, updated(node.attributes(), {{"axis", axis}}));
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
  return formulas::switched(wrapped(axis, x.rank()), choices.empty() ? Ints{0} : choices,
                            [&](int64_t choice) { return transform(node, choice); });
}

Expr stft(Node& node) {
  const Expr signal = node.input(0).rank() == 2 ? unsqueezed(node.input(0), {2}) : node.input(0);
  return formulas::stft(signal, node.input(1), node.optional_input(2), node.optional_input(3),
                        node.flag("onesided", true));
}

DType output_type(const Node& node) { return node.dtype("output_datatype", DType::Float32); }

Importer cosine_window(Reals weights) {
  return [weights = std::move(weights)](Node& node) {
    return formulas::cosine_window(node.input(0), weights, node.flag("periodic", true), output_type(node));
  };
}

Exprs hamming_window(Node& node) {
  if (node.opset() < 29) return cosine_window({25.0 / 46, -21.0 / 46})(node);
  return cosine_window({node.real("alpha", 0.54), -node.real("beta", 0.46)})(node);
}

Expr mel_weight_matrix(Node& node) {
  return cast_to(formulas::mel_filters(node.input(0), node.input(1), node.input(2), node.input(3), node.input(4)),
                 output_type(node));
}

}  // namespace

void add_signal_importers(ImporterTable& table) {
  table.add("DFT", dft);
  table.add("STFT", stft);
  table.add("HannWindow", cosine_window({0.5, -0.5}));
  table.add("HammingWindow", hamming_window);
  table.add("BlackmanWindow", cosine_window({0.42, -0.5, 0.08}));
  table.add("MelWeightMatrix", mel_weight_matrix);
}

}  // namespace graphmill::from_onnx
