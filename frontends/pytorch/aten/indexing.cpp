#include "ops/indexing.h"

#include "frontends/pytorch/aten/parts.h"
#include "frontends/pytorch/table.h"
#include "frontends/pytorch/values/aliasing.h"
#include "ops/coordinates.h"
#include "ops/layout.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

namespace graphmill::from_pytorch {
namespace {

using namespace ops;
using enum DType;

Expr at_least_vector(const Expr& x) { return x.rank() == 0 ? unsqueezed(x, {0}) : x; }

bool is_mask(const Expr& index) { return index.dtype() == Bool || index.dtype() == UInt8; }

/// For each axis, the positions of the elements that are not zero.
Exprs coordinates_of(const Expr& mask) {
  const Expr found = non_zero(at_least_vector(mask));
  return map(iota(0, found.dim(1).value()), [&](int64_t axis) { return gathered(found, axis, 1); });
}

/// Whether it is sure to hold no negative index, as the positions along an axis do not.
bool counts_from_front(const Expr& index) {
  const Op* op = index->producer();
  while (op && op->is(expand_dims)) op = op->operand(0)->producer();
  return op && op->is(range_1d) && op->operand("start")->scalar() >= 0 && op->operand("step")->scalar() > 0;
}

/// The tensors in `x[...]`, which broadcast, with the axes that they index. Masks are turned into positions.
struct Subscript {
  explicit Subscript(Node& node) : rank(node.self().rank()) {
    int64_t axis = 0;
    for (const Expr& index : node.tensors("indices")) {
      require(!index || !is_mask(index) || index.rank() > 0, "a mask without axes is not supported");
      for (const Expr& along_axis : !index ? Exprs() : is_mask(index) ? coordinates_of(index) : index) {
        indices.push_back(along_axis);
        axes.push_back(axis++);
      }
      if (!index) ++axis;
    }
    require(!axes.empty() && axes.back() < rank, "has indices for {} axes of {}", axis, rank);
  }

  /// The order that has the indexed axes first.
  Ints order() const {
    Ints others = iota(0, rank);
    std::erase_if(others, [&](int64_t axis) { return contains(axes, axis); });
    return joined(axes, others);
  }
  Expr coordinates() const {
    return stacked(broadcast_together(map(indices, [](const Expr& index) { return cast_to(index, Int64); })), -1);
  }
  /// The axes of the indices stand where the indexed axes were if those are neighbours, and otherwise first.
  Ints result_order(int64_t result_rank) const {
    const int64_t count = result_rank - rank + std::ssize(axes);
    const int64_t before = axes.back() - axes[0] + 1 == std::ssize(axes) ? axes[0] : 0;
    return joined(joined(iota(count, count + before), iota(0, count)), iota(count + before, result_rank));
  }
  Expr read(const Expr& x) const {
    if (axes.size() == 1) return gathered(x, indices[0], axes[0]);
    // One index into the flattened axes, which the others broadcast to without being copied.
    Expr row;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const Expr index = counts_from_front(indices[i]) ? indices[i] : wrapped(indices[i], x.dim(axes[i]));
      row = row ? row * size_value(x.builder(), x.dim(axes[i])) + cast_to(index, Int64) : cast_to(index, Int64);
    }
    const Expr found = gathered(flattened(transposed(x, order()), 0, std::ssize(axes) - 1), row, 0);
    return transposed(found, result_order(found.rank()));
  }

  int64_t rank;
  Ints axes;
  Exprs indices;
};

Expr index_put(Node& node) {
  node.ignore({"unsafe"});
  const Expr x = node.self();
  const bool accumulates = node.flag("accumulate");
  Expr values = node.tensor("values", x.dtype());
  // One value under one mask needs no positions, and so no size that the data decides.
  const Exprs given = node.tensors("indices");
  const auto is_given = [](const Expr& index) { return static_cast<bool>(index); };
  const auto mask = std::ranges::find_if(given, is_given);
  if (std::ranges::count_if(given, is_given) == 1 && is_mask(*mask) && product(values.shape()) == 1) {
    const Expr where = unsqueezed(cast_to(*mask, Bool), iota(mask->rank(), x.rank() - (mask - given.begin())));
    return select(where, accumulates ? x + reshaped(values, {}) : reshaped(values, {}), x);
  }
  const Subscript subscript(node);
  const Expr old = subscript.read(x);
  values = broadcast_with(squeezed(values, iota(0, values.rank() - old.rank())), old);
  const Operands operands{transposed(x, subscript.order()), subscript.coordinates(),
                          transposed(values, inverse_permutation(subscript.result_order(old.rank())))};
  return transposed(scatter_nd(operands, {{"mode", accumulates ? "add" : "update"}}),
                    inverse_permutation(subscript.order()));
}

/// For ops that take a scalar as a vector of one element.
Importer on_vectors(const std::function<Expr(Node&, const Expr& x, const Expr& index)>& formula,
                    Node::Name like = "self") {
  return [=](Node& node) {
    const Expr result = formula(node, at_least_vector(node.self()), at_least_vector(node.tensor("index")));
    return node.tensor(like).rank() == 0 ? reshaped(result, {}) : result;
  };
}

/// `scatter` puts `values` into a tensor in a mode of the IR's.
using Scatter = std::function<Expr(const Expr& x, const Expr& values, std::string_view mode)>;

Expr reduced_into(Node& node, const Expr& x, const Expr& values, std::string_view usual, const Scatter& scatter) {
  static const std::map<std::string_view, std::string_view> modes{{"add", "add"},      {"sum", "add"},  {"mean", "add"},
                                                                  {"multiply", "mul"}, {"prod", "mul"}, {"amax", "max"},
                                                                  {"amin", "min"}};
  const std::string reduce = node.text("reduce");
  if (reduce.empty()) return scatter(x, values, usual);
  require(modes.contains(reduce), "the reduction is unknown");
  const std::string_view mode = modes.at(reduce);
  const bool includes_self = !node.has("include_self") || node.flag("include_self");
  // For an extreme, any of the values is as good a start as none.
  const Expr neutral = mode == "add" || mode == "mul" ? full_like(values, mode == "add" ? 0 : 1, x.dtype()) : values;
  const Expr total = scatter(includes_self ? x : scatter(x, neutral, "update"), values, mode);
  if (reduce != "mean") return total;
  const Expr counts = scatter(full_like(x, includes_self ? 1 : 0, x.dtype()), full_like(values, 1, x.dtype()), "add");
  return (is_float(x.dtype()) ? real_div : floor_div)(total, maximum(counts, 1));
}

Importer scattering(std::string_view usual) {
  return on_vectors([usual](Node& node, const Expr& x, const Expr& index) {
    Expr values = node.tensor(node.either({"src", "value"}), x.dtype());
    // The source may be larger than the index.
    for (const int64_t axis : iota(0, values.rank())) values = sliced(values, axis, 0, index.dim(axis));
    return reduced_into(node, x, broadcast_with(values, index), usual,
                        [&](const Expr& into, const Expr& updates, std::string_view mode) {
                          return scatter_along_axis({into, index, updates}, {{"axis", node.axis()}, {"mode", mode}});
                        });
  });
}

Importer placing(std::string_view usual) {
  return on_vectors([usual](Node& node, const Expr& x, const Expr& index) {
    Expr values = node.tensor(node.either({"source", "value"}), x.dtype());
    if (node.real("alpha", 1) != 1) values = values * node.tensor("alpha", x.dtype());
    if (values.rank() == 0) values = broadcast_with(values, gathered(x, index, node.axis()));
    return reduced_into(node, x, values, usual, [&](const Expr& into, const Expr& updates, std::string_view mode) {
      return placed(into, node.axis(), index, updates, mode);
    });
  });
}

Expr take_along(Node& node) {
  const Expr x = node.self();
  const Expr index = node.tensor("indices");
  if (!node.has("dim")) return gathered(flattened(x), flattened(index), 0);
  const auto across = [&](const Expr& tensor) { return reduced(reduce_max, tensor, {node.axis()}); };
  return gather_along_axis({broadcast_with(x, across(index)), broadcast_with(index, across(x))},
                           {{"axis", node.axis()}});
}

Expr masked_select(Node& node) {
  const Exprs x = broadcast_together({node.self(), node.tensor("mask")});
  return gathered(flattened(x[0]), true_positions(flattened(x[1])), 0);
}

Expr masked_scatter(Node& node) {
  const Exprs x = broadcast_together({node.self(), node.tensor("mask", Bool)});
  const Expr turn = maximum(cumsum(cast_to(flattened(x[1]), Int64), 0) - 1, 0);
  return select(x[1], reshaped_like(gathered(flattened(node.tensor("source")), turn, 0), x[0]), x[0]);
}

Result where(Node& node) {
  if (!node.has("other"))
    return node.heap().list(map(coordinates_of(node.self()), [&](const Expr& x) { return node.result(x); }));
  const Exprs x = node.promoted({"self", "other"});
  return select(node.tensor("condition", Bool), x[0], x[1]);
}

Expr one_hot_of(Node& node) {
  const Expr x = node.self();
  const Expr classes = positions_below(node.size("num_classes") == -1 ? reduce_max(x) + 1 : node.tensor("num_classes"));
  return cast_to(equal(unsqueezed(cast_to(x, Int64), {-1}), classes), Int64);
}

/// Each row is added to its bag. The other three results are for gradients.
Exprs embedding_bag(Node& node) {
  enum Mode : std::uint8_t { Sum, Mean, Max };
  const Expr indices = node.tensor("indices", Int64);
  Expr offsets = node.tensor("offsets", Int64);
  const Expr position = positions_along(indices, 0);
  // The kernels take -1 for no padding, whereas the op counts from the end.
  const bool wraps = node.schema().overload == "padding_idx" && node.integer("padding_idx", 0) < 0;
  const Dim padding = node.integer("padding_idx", -1) + (wraps ? node.tensor("weight").dim(0) : 0);
  Expr is_counted = not_equal(indices, size_value(node.builder(), padding));
  if (node.flag("include_last_offset")) {
    is_counted = is_counted & (position < gathered(offsets, -1, 0));
    offsets = sliced(offsets, 0, 0, -1);
  }
  const Expr bag = reduced(reduce_sum, cast_to(unsqueezed(position, {1}) >= offsets, Int64), {1}, false) - 1;
  const Expr weights = node.tensor("per_sample_weights");
  const Expr rows = affine(gathered(node.tensor("weight"), indices, 0), along(weights, 0, 2), {});
  const auto collected = [&](const Expr& values, double neutral, std::string_view mode) {
    const Expr start =
        fill(concatenated({shape(offsets), sliced(shape(values), 0, 1, 2)}, 0), Tensor::scalar(neutral, rows.dtype()));
    return placed(start, 0, bag, select(unsqueezed(is_counted, {1}), values, neutral), mode);
  };
  const int64_t mode = node.integer("mode");
  const Expr counts = collected(full_like(unsqueezed(indices, {1}), 1, rows.dtype()), 0, "add");
  const Expr total = mode == Max ? select(counts > 0, collected(rows, -HUGE_VAL, "max"), 0) : collected(rows, 0, "add");
  return {mode == Mean ? total / maximum(counts, 1) : total, Expr(), Expr(), Expr()};
}

/// The rows that are looked up are scaled down to `max_norm`, in place.
Expr embedding_renorm(Node& node) {
  const Expr table = node.self();
  const Expr indices = flattened(node.tensor("indices"));
  const Expr rows = gathered(table, indices, 0);
  const double order = node.real("norm_type");
  const Expr norms = pow(reduced(reduce_sum, pow(abs(rows), order), {1}), 1 / order);
  return placed(table, 0, indices,
                select(norms > node.real("max_norm"), rows * (node.real("max_norm") / (norms + 1e-7)), rows));
}

}  // namespace

void add_indexing_importers(AtenTable& table) {
  table.add("index _unsafe_index", [](Node& node) { return Subscript(node).read(node.self()); });
  table.add("index_put _index_put_impl _unsafe_index_put", index_put);
  table.add("index_select",
            on_vectors([](Node& node, const Expr& x, const Expr& index) { return gathered(x, index, node.axis()); }));
  table.add("gather",
            on_vectors([](Node& node, const Expr& x,
                          const Expr& index) { return gather_along_axis({x, index}, {{"axis", node.axis()}}); },
                       "index"));
  table.add("take", [](Node& node) { return gathered(flattened(node.self()), node.tensor("index"), 0); });
  table.add("take_along_dim", take_along);
  table.add("scatter scatter_reduce", scattering("update"));
  table.add("scatter_add", scattering("add"));
  table.add("index_copy index_fill index_reduce", placing("update"));
  table.add("index_add", placing("add"));

  table.add("where nonzero_numpy", where);
  table.add("nonzero argwhere", [](Node& node) { return non_zero(node.self()); });
  table.add("masked_select", masked_select);
  table.add("masked_scatter", masked_scatter);

  table.add("one_hot", one_hot_of);
  table.add("embedding", [](Node& node) -> Result {
    node.ignore({"padding_idx"});
    return new_contiguous(node.heap(), gathered(node.tensor("weight"), node.tensor("indices"), 0));
  });
  table.add("embedding_bag _embedding_bag _embedding_bag_forward_only", embedding_bag);
  table.add("embedding_renorm", embedding_renorm);
}

}  // namespace graphmill::from_pytorch
