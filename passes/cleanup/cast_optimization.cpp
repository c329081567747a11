#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Exprs skip_exact_cast(Match& match) {
  const DType from = match["x"].dtype();
  const DType via = match["inner"].dtype();
  const DType to = match->result().dtype();
  if (!holds_all_of(via, from) || match.op("inner").flag("saturate")) return {};
  // An integer that does not fit wraps, but not if it arrives as a float.
  if (is_integer(from) && is_float(via) && is_integer(to) && !holds_all_of(to, from)) return {};
  return from == to && !match->flag("saturate") ? match["x"] : match.rebuild({{"x", match["x"]}});
}

}  // namespace

/// cast(cast(x, a type that holds every x), T)  =>  cast(x, T), or x if that is its type
Pass cast_optimization() {
  return rewrite("cast_optimization", "Skips a cast that loses nothing and leads to another cast.",
                 {{"cast(inner: cast*(x))", skip_exact_cast}});
}

}  // namespace graphmill::passes
