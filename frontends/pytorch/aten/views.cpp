#include "frontends/pytorch/aten/views.h"

#include "frontends/pytorch/table.h"
#include "frontends/pytorch/values/aliasing.h"
#include "ops/coordinates.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/shaping.h"

// Ops whose results share their operand's storage, or may.
namespace graphmill::from_pytorch {
namespace {

using Take = std::function<Expr(const Expr&)>;

TensorImpl& self_of(Node& node) { return node["self"].tensor(); }

// Views that keep the order of the elements.

TensorImpl& reshape_view(Node& node, TensorImpl& base, const Take& take, bool may_copy = false) {
  const Expr value = take(read(node.heap(), base));
  const auto [is_view, strides] = view_as(base, value.shape());
  if (may_copy && !is_view) return new_view_or_copy(node.heap(), base, value);
  const auto put = [](const Expr& whole, const Expr& part) { return reshaped_like(part, whole); };
  TensorImpl& result =
      may_copy && !*is_view ? new_contiguous(node.heap(), value) : new_view(node.heap(), base, {take, put}, value);
  result.grid = base.grid;
  if (is_view == true) result.strides = strides;
  return result;
}

Importer reshaping(bool may_copy) {
  return [may_copy](Node& node) -> Result {
    if (node.has("dtype")) {
      const Expr bits = ops::bitcast({node.self()}, {{"dtype", node.dtype(DType::Float32)}});
      return new_view_or_copy(node.heap(), self_of(node), bits);
    }
    const Expr sizes =
        node.has("other") ? ops::shape(node.tensor("other")) : node.sizes(node.either({"size", "shape"}));
    return reshape_view(node, self_of(node), [sizes](const Expr& x) { return reshaped_to(x, sizes); }, may_copy);
  };
}

TensorImpl& flatten(Node& node) {
  const int64_t first = node.integer("start_dim", 0);
  const int64_t last = node.integer("end_dim", -1);
  // Unlike `flatten`, `ravel` copies whatever is not contiguous.
  if (node.schema().name == "aten::ravel" && is_contiguous(self_of(node)) != true)
    return new_view_or_copy(node.heap(), self_of(node), flattened(node.self()));
  return reshape_view(node, self_of(node), [=](const Expr& x) { return flattened(x, first, last); }, true);
}

TensorImpl& unflatten(Node& node) {
  return reshape_view(node, self_of(node), [axis = node.axis(), parts = node.sizes("sizes")](const Expr& x) {
    const Expr sizes = ops::shape(x);
    Exprs pieces{sliced(sizes, 0, 0, axis), parts, sliced(sizes, 0, axis + 1, x.rank())};
    std::erase_if(pieces, [](const Expr& piece) { return piece.dim(0) == 0; });
    return reshaped_to(x, concatenated(pieces, 0));
  });
}

TensorImpl& squeeze(Node& node) {
  const Shape shape = self_of(node).type.shape();
  Ints axes = node.has("dim") ? node.ints("dim") : iota(0, std::ssize(shape));
  axes = shape.empty() ? Ints() : normal_axes(axes, std::ssize(shape));
  if (std::ranges::any_of(axes, [&](int64_t axis) { return shape[axis] != 1 && !surely_differ(shape[axis], 1); })) {
    node.import().warn(fmt::format("a squeeze of {} keeps a flexible axis, which PyTorch would drop when its size is 1",
                                   self_of(node).type.without_local_dims()));
  }
  std::erase_if(axes, [&](int64_t axis) { return shape[axis] != 1; });
  return reshape_view(node, self_of(node), [axes](const Expr& x) { return squeezed(x, axes); });
}

Importer at_least(int64_t rank) {
  return [rank](Node& node) {
    const auto raised = [&](const IValue& value) -> IValue {
      const int64_t given = value.tensor().type.rank();
      const Ints axes = given == 1 && rank == 3 ? Ints{0, 2} : given == 2 ? iota(2, rank) : iota(0, rank - given);
      return reshape_view(node, value.tensor(), [axes](const Expr& x) { return unsqueezed(x, axes); });
    };
    return node["self"].if_tensor() ? raised(node["self"]) : node.heap().list(map(node["self"].items(), raised));
  };
}

// Views that reorder the axes.

TensorImpl& permuted(Node& node, const Ints& given) {
  TensorImpl& base = self_of(node);
  const Ints perm = normal_axes(given, base.type.rank());
  require(std::ssize(perm) == base.type.rank(), "the order {} does not fit {}", given, base.type);
  TensorImpl& result =
      new_view(node.heap(), base,
               {[perm](const Expr& x) { return transposed(x, perm); },
                [perm](const Expr&, const Expr& part) { return transposed(part, ops::inverse_permutation(perm)); }});
  if (base.strides) result.strides = picked(*base.strides, perm);
  return result;
}

TensorImpl& swapped(Node& node, int64_t a, int64_t b) {
  Ints perm = iota(0, self_of(node).type.rank());
  if (perm.size() > 1) std::swap(perm[normal_axis(a, std::ssize(perm))], perm[normal_axis(b, std::ssize(perm))]);
  return permuted(node, perm);
}

TensorImpl& move_axes(Node& node) {
  const int64_t rank = self_of(node).type.rank();
  const Ints from = normal_axes(node.ints("source"), std::max<int64_t>(rank, 1));
  const Ints to = normal_axes(node.ints("destination"), std::max<int64_t>(rank, 1));
  require(from.size() == to.size(), "moves {} axes to {} places", from.size(), to.size());
  int64_t next = 0;
  return permuted(node, map(iota(0, rank), [&](int64_t place) {
                    if (contains(to, place)) return from[std::ranges::find(to, place) - to.begin()];
                    while (contains(from, next)) ++next;
                    return next++;
                  }));
}

// Views of a part.

/// `begin` and `end` are int64 vectors of one element.
View range_view(int64_t axis, const Expr& begin, const Expr& end, int64_t step = 1) {
  const auto along = [=](const Expr& x, int64_t sliced_axis) {
    const bool is_whole =
        begin->scalar() == 0 && step == 1 && surely_at_most(min(x.dim(sliced_axis), largest_dim), end->elements()[0]);
    return is_whole ? x : ops::slice_by_index(x, begin, end, Ints{sliced_axis}, step == 1 ? Operand() : Ints{step});
  };
  const auto put = [=](const Expr& whole, const Expr& part) {
    const Dim size = whole.dim(axis);
    if (part.dim(axis) == size) return part;
    if (step != 1 || !size.is_constant() || !begin->constant() || !end->constant())
      return placed(whole, axis, along(positions_below(gathered(ops::shape(whole), axis, 0)), 0), part);
    const Expr before = sliced(whole, axis, 0, begin->elements()[0]);
    Exprs pieces{before, part, sliced(whole, axis, before.dim(axis) + part.dim(axis), size)};
    std::erase_if(pieces, [&](const Expr& piece) { return piece.dim(axis) == 0; });
    return concatenated(pieces, axis);
  };
  return {[=](const Expr& x) { return along(x, axis); }, put};
}

View index_view(int64_t axis, const Expr& index) {
  const auto put = [=](const Expr& whole, const Expr& part) {
    const Expr place = unsqueezed(index, {0});
    const Expr end = index->scalar() == -1 ? index.builder().ints({to_the_end}) : place + 1;
    if (!index->constant()) return placed(whole, axis, place, unsqueezed(part, {axis}));
    return range_view(axis, place, end).put(whole, unsqueezed(part, {axis}));
  };
  return {[=](const Expr& x) { return gathered(x, index, axis); }, put};
}

TensorImpl& range_of(Node& node, const View& view, int64_t axis, int64_t step = 1, const Expr& current = {}) {
  TensorImpl& result = new_view(node.heap(), self_of(node), view, current);
  if ((result.strides = self_of(node).strides)) result.strides->at(axis) = result.strides->at(axis) * step;
  return result;
}

TensorImpl& index_of(Node& node, const View& view, int64_t axis, const Expr& current = {}) {
  TensorImpl& result = new_view(node.heap(), self_of(node), view, current);
  if ((result.strides = self_of(node).strides)) result.strides->erase(result.strides->begin() + axis);
  return result;
}

TensorImpl& narrow(Node& node) {
  const Expr begin = wrapped(node.sizes("start"), self_of(node).type.dim(node.axis()));
  return range_of(node, range_view(node.axis(), begin, begin + node.sizes("length")), node.axis());
}

/// That of the axis `dim`, as an int64 vector.
Expr length_of(Node& node) { return unsqueezed(node.expr(node.size_along(self_of(node), node.axis())), {0}); }

/// The views of consecutive parts, whose sizes are the int64 vector `sizes`.
IValue parts_of(Node& node, int64_t axis, const Expr& sizes) {
  const int64_t count = sizes.dim(0).value();
  node.heap().spend(8 * count);
  const Exprs values = count == 1 ? node.self() : ops::split.all({node.self(), sizes}, {{"axis", axis}});
  Expr end = node.builder().ints({0});
  return node.heap().list(map(iota(0, count), [&](int64_t i) -> IValue {
    const Expr begin = std::exchange(end, end + sliced(sizes, 0, i, i + 1));
    return range_of(node, range_view(axis, begin, end), axis, 1, values[i]);
  }));
}

/// `count` parts of `size`, but for the last, which has the rest.
IValue equal_parts(Node& node, const Dim& count, const Expr& size) {
  if (!count.is_constant())
    throw NotKnown("the number of parts depends on a flexible size", "fix it with --dim or --input");
  node.heap().spend(count.value());
  const Expr total = length_of(node);
  Exprs sizes(std::max<int64_t>(count.value(), 1) - 1, size);
  sizes.push_back(total - size * std::ssize(sizes));
  return parts_of(node, node.axis(), concatenated(sizes, 0));
}

IValue split(Node& node) {
  const Node::Name name = node.either({"split_size", "split_sizes"});
  if (node[name].is_sequence()) return parts_of(node, node.axis(), node.sizes(name));
  const Dim total = self_of(node).type.dim(node.axis());
  const Dim size = node.size(name);
  require(size != 0 || total == 0, "the size of the parts is 0");
  return equal_parts(node,
                     total == 0                     ? 1
                     : total / size * size == total ? total / size
                                                    : ceil_div(total, size),
                     node.sizes(name));
}

IValue chunk(Node& node) {
  const int64_t most = node.integer("chunks");
  require(most > 0 && most <= largest_dim, "cannot make {} chunks", most);
  const Dim total = self_of(node).type.dim(node.axis());
  const Expr size =
      ops::floor_div(length_of(node) + (most - 1), most);
  return equal_parts(node, total.is_constant() && total != 0 ? ceil_div(total, ceil_div(total, most)) : most, size);
}

IValue tensor_split(Node& node) {
  const int64_t axis = node.axis();
  const Node::Name name = node.either({"sections", "indices", "tensor_indices_or_sections"});
  Expr cuts = node[name].is_sequence() ? node.sizes(name) : node.tensor(name, DType::Int64);
  if (cuts.rank() == 0) {
    const int64_t count = node.integer(name);
    require(count > 0, "cannot make {} sections", count);
    const Expr total = length_of(node);
    const Expr index = sliced(positions(node.builder(), count), 0, 1, to_the_end);
    cuts = ops::floor_div(total, count) * index + ops::minimum(ops::mod(total, count), index);
  }
  const int64_t count = cuts.dim(0).value();
  node.heap().spend(8 * count);
  Expr end = node.builder().ints({0});
  return node.heap().list(map(iota(0, count + 1), [&](int64_t i) -> IValue {
    const Expr begin = std::exchange(end, i < count ? sliced(cuts, 0, i, i + 1) : node.builder().ints({to_the_end}));
    return range_of(node, range_view(axis, begin, end), axis);
  }));
}

IValue unbind(Node& node) {
  const int64_t axis = node.axis();
  const Dim count = self_of(node).type.dim(axis);
  if (!count.is_constant())
    throw NotKnown("the number of parts depends on a flexible size", "fix it with --dim or --input");
  node.heap().spend(8 * count.value());
  const Exprs values = count == 0 ? Exprs() : chunks(node.self(), axis, count.value());
  return node.heap().list(map(iota(0, count.value()), [&](int64_t i) -> IValue {
    return index_of(node, index_view(axis, IValue(i).scalar(node.builder())), axis, squeezed(values[i], {axis}));
  }));
}

// Views that may hold an element twice.

TensorImpl& expanded_view(Node& node, TensorImpl& base, const Expr& sizes) {
  return new_view(node.heap(), base, {[sizes](const Expr& x) {
                    return broadcast(x.shape(), sizes->elements()) == x.shape() ? x : ops::broadcast_to(x, sizes);
                  }});
}

TensorImpl& expand(Node& node) {
  if (node.has("other")) return expanded_view(node, self_of(node), ops::shape(node.tensor("other")));
  const Shape wanted = node.shape("size");
  const Shape own = joined(Shape(std::max<int64_t>(std::ssize(wanted) - self_of(node).type.rank(), 0), 1),
                           self_of(node).type.shape());
  // An axis that keeps its size needs none at run time.
  const auto size = [&](int64_t i) {
    const bool stays = wanted[i] == -1 || wanted[i] == own[i];
    return stays ? node.builder().ints({1}) : sliced(node.sizes("size"), 0, i, i + 1);
  };
  return expanded_view(
      node, self_of(node),
      wanted.empty() ? node.builder().ints({}) : concatenated(map(iota(0, std::ssize(wanted)), size), 0));
}

IValue broadcast_views(Node& node, const IValues& tensors) {
  require(!tensors.empty(), "needs a tensor");
  const Expr sizes = ops::shape(broadcast_together(map(tensors, [&](const IValue& x) { return node.expr(x); }))[0]);
  return node.heap().list(
      map(tensors, [&](const IValue& x) -> IValue { return expanded_view(node, x.tensor(), sizes); }));
}

IValue meshgrid(Node& node) {
  IValues lines = node["tensors"].items();
  const int64_t rank = std::ssize(lines);
  const bool is_xy = node.text("indexing") == "xy" && rank > 1;
  for (const int64_t i : iota(0, rank)) {
    Ints others = iota(0, rank);
    std::erase(others, is_xy && i < 2 ? 1 - i : i);
    lines[i] =
        reshape_view(node, lines[i].tensor(), [others](const Expr& x) { return unsqueezed(flattened(x), others); });
  }
  return broadcast_views(node, lines);
}

TensorImpl& unfold(Node& node) {
  const int64_t axis = node.axis("dimension");
  const auto [size, step] = std::pair(node.size("size"), node.integer("step"));
  require(step > 0, "the step is {}", step);
  return new_view(node.heap(), self_of(node), {[=](const Expr& x) {
                    if (x.rank() == 0) return sliced(flattened(x), 0, 0, size);
                    const Expr starts = positions(x.builder(), (x.dim(axis) - size) / step + 1) * step;
                    return moved_axis(gathered(x, unsqueezed(starts, {1}) + positions(x.builder(), size), axis),
                                      axis + 1, -1);
                  }});
}

TensorImpl& as_strided(Node& node) {
  // The strides count in the storage, so its order must be that of this tensor, from its first element on.
  TensorImpl* root = &self_of(node);
  while (root->base && node.has("storage_offset")) root = root->base;
  require(is_contiguous(*root) == true, "needs a tensor that is known to be contiguous; call contiguous() first");
  const Shape sizes = node.shape("size");
  const Shape strides = node.shape("stride");
  require(sizes.size() == strides.size(), "the sizes {} do not fit the strides {}", sizes, strides);
  Builder& builder = node.builder();
  Expr places = size_value(builder, node.has("storage_offset") ? node.size("storage_offset") : 0);
  for (std::size_t i = 0; i < sizes.size(); ++i)
    places = unsqueezed(places, {-1}) + positions(builder, sizes[i]) * size_value(builder, strides[i]);
  TensorImpl& result =
      new_view(node.heap(), *root, {[places](const Expr& x) { return gathered(flattened(x), places, 0); }});
  result.strides = strides;
  return result;
}

// Ops that give their operand itself when they have nothing to do.

TensorImpl& alias(Node& node) {
  return reshape_view(node, self_of(node), [](const Expr& x) { return x; });
}

TensorImpl& in_memory_format(Node& node, int64_t format) {
  constexpr int64_t contiguous = 0;
  constexpr int64_t preserve = 1;
  const std::optional<bool> is_dense = is_contiguous(self_of(node));
  if (format == preserve || (format == contiguous && is_dense == true)) return self_of(node);
  TensorImpl& result = format == contiguous && is_dense ? new_contiguous(node.heap(), node.self())
                                                        : new_view_or_copy(node.heap(), self_of(node), node.self());
  result.grid = self_of(node).grid;
  if (format == contiguous) result.strides = contiguous_strides(result.type.shape());
  return result;
}

Result to(Node& node) {
  TensorImpl& self = self_of(node);
  const DType dtype = node.dtype(node.has("other") ? node["other"].tensor().type.dtype() : self.type.dtype());
  const int64_t format = node.integer("memory_format", 1);
  // What comes out is a tensor, even if a number went in.
  if (!node.flag("copy") && dtype == self.type.dtype() && !self.is_number) return in_memory_format(node, format);
  const bool is_dense = format == 0 || (format == 1 && is_contiguous(self) == true);
  return is_dense ? Result(new_contiguous(node.heap(), node.tensor("self", dtype))) : node.tensor("self", dtype);
}

Result dropout(Node& node) {
  require(!node.flag("train") || node.real("p") == 0, "the model was saved in training mode; call model.eval() first");
  node.ignore({"p"});
  return node.schema().name == "aten::native_dropout"
             ? Result(Exprs{node.self(), full_like(node.self(), 1, DType::Bool)})
             : self_of(node);
}

}  // namespace

View slice_view(Node& node) {
  const auto bound = [&](Node::Name name, int64_t open) {
    return node.has(name) ? node.sizes(name) : node.builder().ints({open});
  };
  require(node.integer("step") > 0, "the step must be positive");
  return range_view(node.axis(), bound("start", 0), bound("end", to_the_end), node.integer("step"));
}

View select_view(Node& node) { return index_view(node.axis(), scalar_as(node.tensor("index"), DType::Int64)); }

View diagonal_view(int64_t rank, int64_t offset, int64_t first_axis, int64_t second_axis) {
  const Ints last = normal_axes({first_axis, second_axis}, rank);
  Ints perm = iota(0, rank);
  std::erase_if(perm, [&](int64_t axis) { return contains(last, axis); });
  offset = std::clamp(offset, -largest_dim, largest_dim);
  return {[=](const Expr& x) {
    const Expr matrices = transposed(x, joined(perm, last));
    const auto [row, column] = std::pair(std::max<int64_t>(-offset, 0), std::max<int64_t>(offset, 0));
    const Dim width = matrices.dim(-1);
    const Expr steps = positions(x.builder(), max(min(matrices.dim(-2) - row, width - column), 0));
    return gathered(flattened(matrices, -2), (steps + row) * size_value(x.builder(), width) + steps + column, -1);
  }};
}

Expr placed(const Expr& x, int64_t axis, const Expr& indices, const Expr& values, std::string_view mode) {
  const Operands operands{moved_axis(x, axis, 0), unsqueezed(indices, {1}), moved_axis(values, axis, 0)};
  return moved_axis(ops::scatter_nd(operands, {{"mode", mode}}), 0, axis);
}

void add_view_importers(AtenTable& table) {
  table.add("view view_as _unsafe_view", reshaping(false));
  table.add("reshape reshape_as", reshaping(true));
  table.add("flatten ravel", flatten);
  table.add("unflatten", unflatten);
  table.add("squeeze", squeeze);
  table.add("unsqueeze", [](Node& node) -> Result {
    return reshape_view(node, self_of(node),
                        [axis = node.integer("dim")](const Expr& x) { return unsqueezed(x, {axis}); });
  });
  table.add("atleast_1d", at_least(1));
  table.add("atleast_2d", at_least(2));
  table.add("atleast_3d", at_least(3));

  table.add("permute", [](Node& node) -> Result { return permuted(node, node.ints("dims")); });
  table.add("transpose swapdims",
            [](Node& node) -> Result { return swapped(node, node.integer("dim0"), node.integer("dim1")); });
  table.add("swapaxes",
            [](Node& node) -> Result { return swapped(node, node.integer("axis0"), node.integer("axis1")); });
  table.add("t mT mH adjoint", [](Node& node) -> Result { return swapped(node, -2, -1); });
  table.add("numpy_T", [](Node& node) -> Result {
    return permuted(node, map(iota(0, self_of(node).type.rank()), [](int64_t axis) { return -1 - axis; }));
  });
  table.add("movedim moveaxis", move_axes);

  table.add("slice",
            [](Node& node) -> Result { return range_of(node, slice_view(node), node.axis(), node.integer("step")); });
  table.add("select", [](Node& node) -> Result { return index_of(node, select_view(node), node.axis()); });
  table.add("narrow", narrow);
  table.add("split split_with_sizes unsafe_split unsafe_split_with_sizes", split);
  table.add("chunk unsafe_chunk", chunk);
  table.add("tensor_split", tensor_split);
  table.add("unbind", unbind);
  table.add("diagonal linalg_diagonal", [](Node& node) -> Result {
    const View view =
        diagonal_view(self_of(node).type.rank(), node.integer("offset"), node.integer("dim1"), node.integer("dim2"));
    return new_view(node.heap(), self_of(node), view);
  });

  table.add("expand expand_as broadcast_to", expand);
  table.add("broadcast_tensors", [](Node& node) { return broadcast_views(node, node["tensors"].items()); });
  table.add("meshgrid", meshgrid);
  table.add("unfold", unfold);
  table.add("as_strided", as_strided);

  table.add("alias detach prim::data lift_fresh", alias);
  table.add("detach_ requires_grad_ positive real conj resolve_conj resolve_neg cpu cuda", self_of);
  table.add("contiguous", [](Node& node) -> Result { return in_memory_format(node, node.integer("memory_format")); });
  table.add("to type_as", to);
  table.add("dropout feature_dropout alpha_dropout feature_alpha_dropout native_dropout", dropout);
}

}  // namespace graphmill::from_pytorch
