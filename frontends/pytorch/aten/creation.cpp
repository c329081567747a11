#include "frontends/pytorch/table.h"
#include "frontends/pytorch/values/aliasing.h"
#include "ops/coordinates.h"
#include "ops/formulas/signal.h"
#include "ops/indexing.h"
#include "ops/positional.h"
#include "ops/random.h"
#include "ops/shaping.h"

namespace graphmill::from_pytorch {
namespace {

using namespace ops;
using enum DType;

/// Whether the op takes its type, and for `_like` its shape, from a tensor.
bool has_model(Node& node) { return node["self"].if_tensor(); }

Expr wanted_sizes(Node& node) { return node.has("size") ? node.sizes("size") : shape(node.self()); }

DType wanted_type(Node& node, DType fallback) { return node.dtype(has_model(node) ? node.self().dtype() : fallback); }

Importer filled_with(double value) {
  return [value](Node& node) {
    return fill(wanted_sizes(node), node.builder().scalar(value, wanted_type(node, Float32)));
  };
}

Expr filled(Node& node) {
  constexpr int64_t first_with_integer_fills = 5;
  const Node::Name value = node.either({"fill_value", "value"});
  const bool is_old = node.import().format_version < first_with_integer_fills;
  const DType dtype = wanted_type(node, is_old ? Float32 : node.common_type({value}));
  return fill(wanted_sizes(node), scalar_as(node.tensor(value), dtype));
}

Expr arange(Node& node) {
  Builder& builder = node.builder();
  const bool is_whole = !is_float(node.common_type({"start", "end", "step"}));
  const DType dtype = node.dtype(is_whole ? Int64 : Float32);
  const DType exact = is_whole || dtype == Int64 ? Int64 : Float64;
  const auto bound = [&](Node::Name name, double fallback) {
    return node.has(name) ? scalar_as(node.tensor(name), exact) : builder.scalar(fallback, exact);
  };
  const Expr start = bound("start", 0);
  const Expr end = bound("end", 0);
  const Expr step = bound("step", 1);
  // The narrower integers take their length from the real bounds, and their values from the truncated ones.
  if (exact == Float64 && !is_float(dtype)) {
    const Expr positions = positions_below(cast_to(ceil((end - start) / step), Int64));
    return cast_to(cast_to(start, Int64) + cast_to(step, Int64) * positions, dtype);
  }
  // Whole bounds give a length that follows from the sizes.
  const bool counts = exact == Float64 && !end->constant() && node["end"].number_type() == Int64 &&
                      start->scalar() == std::floor(start->scalar().value_or(NAN)) &&
                      step->scalar() == std::floor(step->scalar().value_or(NAN));
  if (counts) return cast_to(range_1d(cast_to(start, Int64), node.tensor("end"), cast_to(step, Int64)), dtype);
  return cast_to(range_1d(start, end, step), dtype);
}

Expr linspace(Node& node) {
  constexpr int64_t old_default = 100;
  const DType dtype = node.dtype(Float32);
  const DType real = dtype == Float32 || !is_float(dtype) ? Float64 : coordinate_type(dtype);
  const auto end_point = [&](Node::Name name) {
    return scalar_as(node.tensor(name, is_float(dtype) ? real : dtype), real);
  };
  const Expr count = node.has("steps") ? node.tensor("steps") : IValue(old_default).scalar(node.builder());
  const Expr step = (end_point("end") - end_point("start")) / cast_to(maximum(count - 1, 1), real);
  const Expr position = positions_below(count);
  // Each half is counted from its own end, so that both ends are exact.
  const Expr rising = end_point("start") + step * cast_to(position, real);
  const Expr falling = end_point("end") - step * cast_to(count - 1 - position, real);
  return cast_to(select(position < maximum(floor_div(count, 2), 1), rising, falling), dtype);
}

Expr eye(Node& node) {
  const Expr rows = positions_below(node.tensor("n"));
  const Expr columns = node.has("m") ? positions_below(node.tensor("m")) : rows;
  return cast_to(equal(unsqueezed(rows, {1}), columns), node.dtype(Float32));
}

/// From a number, or from lists of them.
Expr from_data(Node& node, const IValue& data, int depth) {
  constexpr int deepest = 8;
  require(depth < deepest, "its lists are nested more than {} deep", deepest);
  node.heap().spend(1);
  if (!data.is_sequence()) return node.expr(data);
  if (data.items().empty()) return node.builder().constant(Tensor());
  return stacked(map(data.items(), [&](const IValue& item) { return from_data(node, item, depth + 1); }), 0);
}

Result tensor_of(Node& node) {
  const IValue& data = node["self"];
  const Expr x = from_data(node, data, 0);
  const DType dtype = node.dtype(x.dtype() == Float64 && !data.if_tensor() ? Float32 : x.dtype());
  return data.if_tensor() && dtype == x.dtype() ? Result(data) : cast_to(x, dtype);
}

Importer random(const OpDef& def) {
  return [&def](Node& node) {
    const Attributes range = &def == &random_uniform
                                 ? Attributes{{"low", node.real("from", 0)}, {"high", node.real("to", 1)}}
                                 : Attributes{{"mean", node.real("mean", 0)}, {"stddev", node.real("std", 1)}};
    return def({wanted_sizes(node)}, joined(range, {{"dtype", wanted_type(node, Float32)}}));
  };
}

Expr window(Node& node, const Reals& weights) {
  const bool is_periodic = !node.has("periodic") || node.flag("periodic");
  if (node.size("window_length") == 1) return full(node.builder(), {1}, 1, node.dtype(Float32));
  return formulas::cosine_window(node.tensor("window_length"), weights, is_periodic, node.dtype(Float32));
}

Importer triangle_positions(bool is_upper) {
  return [is_upper](Node& node) {
    const Expr ones = full(node.builder(), {node.size("row"), node.size("col")}, 1, Int32);
    return cast_to(transposed(non_zero(trilu({ones, node.tensor("offset")}, {{"upper", is_upper}})), {1, 0}),
                   node.dtype(Int64));
  };
}

Importer triangle(bool is_upper) {
  return [is_upper](Node& node) { return trilu({node.self(), node.tensor("diagonal")}, {{"upper", is_upper}}); };
}

Expr copied_into(Node& node) {
  const Expr x = node.self();
  Expr source = node.tensor("src", x.dtype());
  if (source.rank() > x.rank()) source = squeezed(source, iota(0, source.rank() - x.rank()));
  return broadcast_with(source, x);
}

Result clone(Node& node) {
  if (node.integer("memory_format", 1) != 0 || self_of(node).grid) return node.self();
  return new_contiguous(node.heap(), node.self());
}

}  // namespace

void add_creation_importers(AtenTable& table) {
  // What `empty` holds is not promised, so zeros will do.
  table.add("zeros zeros_like new_zeros zero empty empty_like new_empty", filled_with(0));
  table.add("ones ones_like new_ones", filled_with(1));
  table.add("full full_like new_full fill", filled);
  table.add("arange", arange);
  table.add("linspace", linspace);
  table.add("eye", eye);
  table.add("tensor as_tensor", tensor_of);
  table.add("scalar_tensor", [](Node& node) { return node.tensor("s", node.dtype(Float32)); });
  table.add("prim::NumToTensor", [](Node& node) { return node.self(); });
  table.add("rand rand_like uniform", random(random_uniform));
  table.add("randn randn_like normal", random(random_normal));
  table.add("hann_window", [](Node& node) { return window(node, {0.5, -0.5}); });
  table.add("hamming_window",
            [](Node& node) { return window(node, {node.real("alpha", 0.54), -node.real("beta", 0.46)}); });
  table.add("blackman_window", [](Node& node) { return window(node, {0.42, -0.5, 0.08}); });
  table.add("triu", triangle(true));
  table.add("tril", triangle(false));
  table.add("triu_indices", triangle_positions(true));
  table.add("tril_indices", triangle_positions(false));
  table.add("copy", copied_into);
  table.add("clone", clone);
  table.add("_to_copy", [](Node& node) { return node.tensor("self", node.dtype(node.self().dtype())); });
}

}  // namespace graphmill::from_pytorch
