#include "ops/layout.h"
#include "ops/window.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Expr operand(Match& match) { return match["x"]; }

Expr if_same_type(Match& match) {
  const Expr x = match["x"];
  return x.type().has_rank() && x.shape() == match->result().shape() && x.dtype() == match->result().dtype() ? x
                                                                                                             : Expr();
}

bool is_all(const Expr& constant, double value) { return constant->constant()->uniform_value() == value; }

/// For an op that gives `x` where its constant `c` is all `neutral`.
auto if_neutral(double neutral) {
  return [neutral](Match& match) { return if_same_type(match) && is_all(match["c"], neutral) ? match["x"] : Expr(); };
}

Expr whole_slice(Match& match) {
  const auto goes_forward = [](const ops::SliceRange& range) { return range.step == 1 || range.count == 1; };
  return std::ranges::all_of(ops::slice_ranges(*match), goes_forward) ? if_same_type(match) : Expr();
}

Expr gather_in_order(Match& match) {
  const int64_t count = match["c"]->constant()->size();
  const bool in_order = match["x"].dim(match->axis()) == count && match->ints("indices") == iota(0, count);
  return in_order ? viewed(match["x"], match->result().shape()) : Expr();
}

Expr pool_of_one(Match& match) {
  const ops::Window window = ops::window_of(*match);
  const Ints ones(window.kernel.size(), 1);
  return window.kernel == ones && window.strides == ones ? if_same_type(match) : Expr();
}

Expr reduction_of_one(Match& match) { return match->is_constant("axes") ? if_same_type(match) : Expr(); }

}  // namespace

/// reshape(x, shape of x), x + 0, x * 1, a slice of everything...  =>  x
Pass noop_elimination() {
  return rewrite(
      "noop_elimination", "Removes the ops that give back an operand unchanged.",
      {{"identity(x) | clip(x, none, none) | neg(neg*(x)) | logical_not(logical_not*(x)) | relu(x: relu*(_))", operand},
       {"logical_and(x, x) | logical_or(x, x) | minimum(x, x) | maximum(x, x) | select(_, x, x)", if_same_type},
       {"reshape(x) | squeeze(x) | expand_dims(x) | broadcast_to(x) | tile(x)", if_same_type},
       {"add(x, $c) | sub(x, $c) | logical_or(x, $c) | logical_xor(x, $c) | pad(x, $c) | select($c, _, x)",
        if_neutral(0)},
       {"mul(x, $c) | real_div(x, $c) | pow(x, $c) | logical_and(x, $c) | select($c, x, _)", if_neutral(1)},
       {"reduce_sum(x) | reduce_mean(x) | reduce_prod(x) | reduce_min(x) | reduce_max(x)", reduction_of_one},
       {"slice_by_index(x)", whole_slice},
       {"gather(x, $c)", gather_in_order},
       {"max_pool(x) | avg_pool(x)", pool_of_one},
       {"cast(x)",
        [](Match& m) { return m["x"].type().holds(m->result().dtype()) && !m->flag("saturate") ? m["x"] : Expr(); }},
       {"transpose(x)", [](Match& m) { return std::ranges::is_sorted(ops::permutation(*m)) ? m["x"] : Expr(); }},
       {"concat(x)", [](Match& m) { return m->operand_count() == 1 ? m["x"] : Expr(); }},
       {"split(x)", [](Match& m) { return m->result_count() == 1 ? m["x"] : Expr(); }}});
}

}  // namespace graphmill::passes
