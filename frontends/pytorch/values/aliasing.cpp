#include "frontends/pytorch/values/aliasing.h"

#include <ranges>

#include "ops/algebra.h"
#include "ops/indexing.h"
#include "ops/shaping.h"

namespace graphmill::from_pytorch {
namespace {

void remember(const Heap& heap, TensorImpl& view, const Expr& value) {
  view.cached = value;
  view.seen = view.storage->content.value.get();
  view.scope = heap.scope();
}

bool is_current(const Heap& heap, const TensorImpl& view) {
  return view.seen == view.storage->content.value.get() && heap.is_open(view.scope);
}

/// A new axis can only be cut from a run of old ones that lie one within the next.
std::optional<Ints> strides_of_view(const Ints& old_sizes, const Ints& old_strides, const Ints& sizes) {
  Ints strides(sizes.size());
  int64_t axis = std::ssize(old_sizes) - 1;
  int64_t left = 1;  // of the run that is being cut up
  int64_t step = 1;
  for (int64_t i = std::ssize(sizes) - 1; i >= 0; --i) {
    for (; left % sizes[i] != 0 && axis >= 0; left *= old_sizes[axis--]) {
      if (left == 1) step = old_strides[axis];
      if (old_sizes[axis] != 1 && old_strides[axis] != step * left) return std::nullopt;
    }
    strides[i] = step;
    step *= sizes[i];
    left /= sizes[i];
  }
  return strides;
}

}  // namespace

TensorImpl& new_tensor(Heap& heap, const Expr& value, Strides strides) {
  Cell& storage = heap.make(Cell::Kind::Storage);
  storage.content.value = value;
  return heap.keep({.storage = &storage, .type = value.type(), .strides = std::move(strides)});
}

TensorImpl& new_contiguous(Heap& heap, const Expr& value) {
  return new_tensor(heap, value, value.type().has_rank() ? Strides(contiguous_strides(value.shape())) : std::nullopt);
}

TensorImpl& new_view(Heap& heap, TensorImpl& base, View view, Expr current) {
  if (!current) current = view.take(read(heap, base));
  ++base.view_count;
  TensorImpl& result = heap.keep(
      {.storage = base.storage, .type = current.type(), .grid = base.grid, .base = &base, .view = std::move(view)});
  remember(heap, result, current);
  return result;
}

TensorImpl& new_view_or_copy(Heap& heap, TensorImpl& base, const Expr& value) {
  TensorImpl& result = new_tensor(heap, value, std::nullopt);
  result.grid = base.grid;
  heap.may_alias(*result.storage, *base.storage);
  return result;
}

Expr read(Heap& heap, TensorImpl& tensor) {
  const Expr stored = tensor.storage->known().value;
  std::vector<TensorImpl*> stale;
  TensorImpl* known = &tensor;
  for (; known->base && !is_current(heap, *known); known = known->base) stale.push_back(known);
  heap.spend(4 * std::ssize(stale));
  Expr value = heap.builder().use((known->base ? known->cached : stored).get());
  for (TensorImpl* view : stale | std::views::reverse) remember(heap, *view, value = view->view.take(value));
  return value;
}

void write(Heap& heap, TensorImpl& tensor, Expr value) {
  require(may_equal(value.type(), tensor.type), "cannot write {} into {}", value.type(), tensor.type);
  std::vector<std::pair<TensorImpl*, Expr>> written;
  bool is_one_to_one = true;  // else the view may hold an element twice, and read back otherwise
  for (TensorImpl* view = &tensor; view->base; view = view->base) {
    heap.spend(4);
    written.emplace_back(view, value);
    is_one_to_one &= view->view.put != nullptr;
    value = put_back(view->view, read(heap, *view->base), value);
  }
  heap.modify(*tensor.storage).value = value;
  if (!is_one_to_one) return;
  for (const auto& [view, elements] : written) remember(heap, *view, elements);
}

void become(Heap& heap, TensorImpl& tensor, TensorImpl& view) {
  require(view.base == &tensor && tensor.view_count == 1 && tensor.storage->scope >= heap.scope(),
          "cannot change the shape of this tensor in place; use the op without the underscore");
  std::swap(tensor, view);
  tensor.base = &view;
}

Expr put_back(const View& view, const Expr& whole, const Expr& part) {
  if (view.put) return view.put(whole, part);
  // The view of the elements' positions says where the part goes.
  const Expr flat = reshaped(whole, {-1});
  const Expr places = view.take(reshaped_like(positions(whole.builder(), flat.dim(0)), whole));
  return reshaped_like(ops::scatter_nd(flat, reshaped(places, {-1, 1}), reshaped(part, {-1})), whole);
}

Expr reshaped_like(const Expr& x, const Expr& model) {
  const bool is_global = std::ranges::all_of(model.shape(), &Dim::is_global);
  return is_global ? reshaped(x, model.shape()) : ops::reshape(x, ops::shape(model));
}

Shape contiguous_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (int64_t axis = std::ssize(shape) - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

std::optional<bool> is_contiguous(const TensorImpl& tensor) {
  if (!tensor.strides) return std::nullopt;
  const Shape& shape = tensor.type.shape();
  const Shape wanted = contiguous_strides(shape);
  std::optional<bool> verdict = true;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim& stride = (*tensor.strides)[axis];
    if (shape[axis] == 1 || stride == wanted[axis]) continue;
    if (surely_at_most(2, shape[axis]) && surely_differ(stride, wanted[axis])) return false;
    verdict.reset();
  }
  return verdict;
}

std::pair<std::optional<bool>, Strides> view_as(const TensorImpl& tensor, const Shape& shape) {
  if (tensor.type.has_rank() && shape == tensor.type.shape()) return {true, tensor.strides};
  if (is_contiguous(tensor) == true || product(shape) == 0) return {true, contiguous_strides(shape)};
  if (!tensor.strides || !is_fixed(*tensor.strides) || !tensor.type.is_fixed() || !is_fixed(shape)) return {};
  const std::optional<Ints> strides = strides_of_view(fixed(tensor.type.shape()), fixed(*tensor.strides), fixed(shape));
  return {strides.has_value(), strides ? to_shape(*strides) : contiguous_strides(shape)};
}

}  // namespace graphmill::from_pytorch
