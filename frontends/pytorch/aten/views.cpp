#include "frontends/pytorch/table.h"
#include "frontends/pytorch/values/aliasing.h"
#include "ops/layout.h"
#include "ops/shaping.h"

// Ops whose results share their operand's storage, or may.
namespace graphmill::from_pytorch {
namespace {

using Take = std::function<Expr(const Expr&)>;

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
  const Dim size = node.size("size");
  const int64_t step = node.integer("step");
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
