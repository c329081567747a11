#include "backends/python/helpers.h"

namespace graphmill::python {

std::vector<Definition> shared_helpers() {
  return {
      {"from_front", R"(
def from_front(indices, size):
    """Negative indices count from the end."""
    return {lib}.where(indices < 0, indices + size, indices)
)"},
      {"with_sizes_of", R"(
def with_sizes_of(x, shape):
    """A 0 in the shape stands for the size that x has on that axis."""
    return [size or x.shape[axis] for axis, size in enumerate(shape)]
)"},
      {"sign_or_nan", R"(
def sign_or_nan(x):
    """NaN stays NaN."""
    return {lib}.where({lib}.isnan(x), x, {lib}.sign(x))
)"},
      {"unsqueeze", R"(
def unsqueeze(x, axes):
    for axis in sorted(axis % (x.ndim + len(axes)) for axis in axes):
        x = x.unsqueeze(axis)
    return x
)"},
      {"take_slices", R"(
def take_slices(x, begins, ends, axes, steps):
    """Slices that may run backwards."""
    for i, (begin, end) in enumerate(zip(begins, ends, strict=True)):
        axis, step = axes[i] % x.ndim if axes else i, steps[i] if steps else 1
        size = x.shape[axis]
        kept = range(size)[max(begin, -size) : end : step]
        if step < 0:
            x, kept = x.flip([axis]), range(size - 1 - kept.start, size - 1 - kept.stop, -step)
        part = slice(kept.start, kept.stop, min(kept.step, size)) if kept else slice(0, 0)
        x = x[(slice(None),) * axis + (part,)]
    return x
)"},
      {"count_from", R"(
def count_from(start, end, step, **placement):
    """Empty if it ends before it starts."""
    count = -((start - end) // step) if isinstance(step, int) else math.ceil((end - start) / step)
    return {lib}.arange(max(count, 0), **placement) * step + start
)"},
      {"pad_by_index", R"(
def pad_by_index(x, amounts, mode):
    """Takes an amount before and after each axis in turn."""
    for axis, size in enumerate(x.shape):
        places = {lib}.arange(-amounts[2 * axis], size + amounts[2 * axis + 1])
        if mode == "reflect":
            places = size - 1 - (places % max(2 * size - 2, 1) - size + 1).abs()
        places = places % size if mode == "wrap" else places.clip(0, size - 1)
        x = x[(slice(None),) * axis + (places,)]
    return x
)"},
      {"shifted", R"(
def shifted(x, axis, first):
    """Moves everything one place along an axis."""
    before = (slice(None),) * (axis % x.ndim)
    start = {lib}.full_like(x[(*before, slice(1))], first)
    return {lib}.{concat}([start, x[(*before, slice(-1))]], axis)
)"},
      {"product_over", R"(
def product_over(x, axes, keepdim):
    for axis in sorted((axis % x.ndim for axis in axes), reverse=True):
        x = x.prod(axis, keepdim=keepdim, dtype=x.dtype)
    return x
)"},
      {"without", R"(
def without(items, index):
    items = list(items)
    del items[index]
    return items
)"},
      {"quantize", R"(
def quantize(x, scale, zero_point, dtype):
    if {lib}.is_tensor(zero_point):
        zero_point = zero_point.{to}(x.dtype)
    limits = {lib}.iinfo(dtype)
    return ({lib}.round(x / scale) + zero_point).clip(limits.min, limits.max).{to}(dtype)
)"},
      {"dequantize", R"(
def dequantize(x, scale, zero_point, dtype):
    if {lib}.is_tensor(zero_point):
        zero_point = zero_point.{to}(dtype)
    return (x.{to}(dtype) - zero_point) * scale
)"},
      {"with_hook", R"(
def with_hook(x, hook):
    """A copy, so that the hook sees only the gradient that comes this way."""
    x = x.clone()
    if {needs_gradient}:
        x.register_hook(hook)
    return x
)"},
      {"insert_gradient_of", R"(
def insert_gradient_of(x, functions, name):
    """Backwards, the function gives the gradient to go on with."""
    return with_hook(x, lambda gradient: functions[name](gradient))
)"},
      {"hook_backward", R"(
def hook_backward(x, functions, name):
    """Backwards, the function only sees the gradient."""

    def show(gradient):
        functions[name](gradient.clone())

    return with_hook(x, show)
)"},
      {"run_recurrent", R"(
def run_recurrent(layer, x, start=None):
    """Gives all the states as [steps, directions, batch, hidden], and then the last ones."""
    states, last = layer(x, start)
    states = states.unflatten(2, [-1, layer.hidden_size]).moveaxis(2, 1)
    return (states, *last) if isinstance(layer, nn.LSTM) else (states, last)
)"},
  };
}

}  // namespace graphmill::python
