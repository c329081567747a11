#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

std::optional<Tensor> filling(const Op& pad) {
  if (pad.text("mode") != "constant") return std::nullopt;
  return pad.has("constant_val") ? pad.tensor("constant_val").reshaped({}) : Tensor(pad.dtype(), {});
}

Exprs one_pad(Match& match) {
  const Op& inner = match.op("inner");
  if (!filling(inner) || filling(inner) != filling(*match)) return {};
  Ints amounts = inner.ints("pad");
  for (std::size_t i = 0; const int64_t more : match->ints("pad")) {
    if (more < 0 || amounts[i] < 0) return {};
    amounts[i++] += more;
  }
  return match.rebuild({{"x", match["x"]}, {"pad", amounts}});
}

}  // namespace

/// pad(pad(x, a), b)  =>  pad(x, a + b)
Pass merge_consecutive_paddings() {
  return rewrite("merge_consecutive_paddings", "Makes one pad of two that add the same constant.",
                 {{"pad(inner: pad(x))", one_pad}});
}

}  // namespace graphmill::passes
