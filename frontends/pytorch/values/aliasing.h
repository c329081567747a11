#pragma once

#include "frontends/pytorch/values/heap.h"

// Makes views and in-place ops functional. A write to a view is put back into each base in turn, and gives the storage
// a new value; any view of that storage is then taken afresh when it is next read.
namespace graphmill::from_pytorch {

/// A tensor with a storage of its own.
TensorImpl& new_tensor(Heap& heap, const Expr& value, Strides strides);
TensorImpl& new_contiguous(Heap& heap, const Expr& value);
/// `current` spares a call of `view.take`. Its strides are left unknown.
TensorImpl& new_view(Heap& heap, TensorImpl& base, View view, Expr current = {});
/// A tensor that may be a view of `base`, or a copy. After a write to either, the other can no longer be read.
TensorImpl& new_view_or_copy(Heap& heap, TensorImpl& base, const Expr& value);

Expr read(Heap& heap, TensorImpl& tensor);
/// `value` has the tensor's shape and type.
void write(Heap& heap, TensorImpl& tensor, Expr value);
/// For ops such as `squeeze_`: the tensor itself becomes `view`, which was taken of it.
void become(Heap& heap, TensorImpl& tensor, TensorImpl& view);

/// `whole`, with `part` in place of what `view` takes from it.
Expr put_back(const View& view, const Expr& whole, const Expr& part);
/// `x` in the shape of `model`.
Expr reshaped_like(const Expr& x, const Expr& model);

Shape contiguous_strides(const Shape& shape);
/// Whether that is so, if it can be told.
std::optional<bool> is_contiguous(const TensorImpl& tensor);
/// Whether PyTorch can give the tensor this shape without copying it, if that can be told; and with which strides.
std::pair<std::optional<bool>, Strides> view_as(const TensorImpl& tensor, const Shape& shape);

}  // namespace graphmill::from_pytorch
