#include "ops/algebra.h"
#include "ops/window.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Expr without_flat_axis(Match& match) {
  const Op& conv = match.op("conv");
  const Expr x = match["x"];
  if (conv.rank() != 4 || x.rank() != 3 || match->result().rank() != 3) return {};
  for (const int64_t flat : {0, 1}) {
    const Ints axes{0, 1, 3 - flat};
    const auto is_flat = [&](const Shape& shape) { return shape[2 + flat] == 1; };
    if (!is_flat(conv.shape()) || !is_flat(conv.shape("weight")) || !is_flat(conv.result().shape())) continue;
    if (x.shape() != picked(conv.shape(), axes) || match->result().shape() != picked(conv.result().shape(), axes))
      continue;
    if (ops::window_of(conv).before[flat] != 0) continue;
    Attributes attributes = conv.attributes();
    for (NamedAttribute& attribute : attributes) {
      const Ints* both = attribute.value.get_if<Ints>();
      if (both)
        attribute.value = flat == 0 ? sublist(*both, std::ssize(*both) / 2) : sublist(*both, 0, std::ssize(*both) / 2);
    }
    match.set_origin(conv.shared_origin());
    return conv.def()({x, squeezed(match["weight"], {2 + flat}), match["bias"]}, attributes);
  }
  return {};
}

}  // namespace

/// squeeze(conv(expand_dims(x), w))  =>  conv(x, squeeze(w))
Pass fuse_conv1d() {
  const std::string operands = "reshape*(x) | expand_dims*(x), weight, bias";
  return rewrite("fuse_conv1d", "Recognises a 1D convolution spelled as a 2D one over a single row or column.",
                 {{{view_of(fmt::format("conv: (conv({0}) | conv_transpose({0}))", operands))}, without_flat_axis}});
}

}  // namespace graphmill::passes
