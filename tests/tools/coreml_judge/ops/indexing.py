"""Slices, gathers and scatters."""

import numpy as np

from .. import apple
from ..errors import JudgeError, require
from .registry import Array, kernel

_SCATTER_MODES = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "max": np.maximum, "min": np.minimum,
}  # fmt: skip


def _slices(x: Array, begin: Array, end: Array, stride: Array | None = None, **masks: list[bool]) -> tuple:
    begin_mask, end_mask, squeeze_mask = (masks.get(f"{m}_mask", [False] * x.ndim) for m in ("begin", "end", "squeeze"))
    index = []
    for i in range(x.ndim):
        start, stop = None if begin_mask[i] else int(begin[i]), None if end_mask[i] else int(end[i])
        index.append((start or 0) if squeeze_mask[i] else slice(start, stop, 1 if stride is None else int(stride[i])))
    return tuple(index)


@kernel
def slice_by_index(x: Array, **where: Array) -> Array:
    return x[_slices(x, **where)]


@kernel
def slice_update(x: Array, update: Array, **where: Array) -> Array:
    result, index = x.copy(), _slices(x, **where)
    require(result[index].shape == update.shape, f"update is {update.shape}, but the slice is {result[index].shape}")
    result[index] = update
    return result


@kernel
def slice_by_size(x: Array, begin: Array, size: Array) -> Array:
    index = []
    for start, count, length in zip(begin.tolist(), size.tolist(), x.shape):
        start += length * (start < 0)
        stop = length if count == -1 else start + count
        require(0 <= start <= stop <= length, f"begin {begin.tolist()}, size {size.tolist()} reach outside {x.shape}")
        index.append(slice(start, stop))
    return x[tuple(index)]


def checked_indices(indices: Array, sizes: int | tuple[int, ...], version: int) -> Array:
    """Indices that are known to be in bounds; negative ones are out of bounds from iOS17."""
    indices, limit = indices.astype(np.int64), np.array(sizes)
    outside = (indices >= limit) | (indices < (0 if version >= apple.IOS17 else -limit))
    rule = "from iOS17 indices must lie in [0, size)" if version >= apple.IOS17 else "indices must lie in [-size, size)"
    if outside.any():
        raise JudgeError(f"index {np.extract(outside, indices)[0]} is out of bounds for size {sizes}: {rule}")
    return indices


def _along_axis(x: Array, indices: Array, axis: int, version: int) -> tuple:
    others = [np.delete(t.shape, axis).tolist() for t in (x, indices)]
    require(others[0] == others[1], f"indices {indices.shape} and data {x.shape} may differ only on axis {axis}")
    index = list(np.indices(indices.shape, sparse=True))
    index[axis] = checked_indices(indices, x.shape[axis], version)
    return tuple(index)


def _by_last_axis(x: Array, indices: Array, batch_dims: int, version: int) -> tuple:
    require(x.shape[:batch_dims] == indices.shape[:batch_dims], "data and indices differ in their batch dimensions")
    checked = checked_indices(indices, x.shape[batch_dims : batch_dims + indices.shape[-1]], version)
    return (*np.indices(indices.shape[:-1], sparse=True)[:batch_dims], *np.moveaxis(checked, -1, 0))


@kernel
def gather(x: Array, indices: Array, axis: int, version: int, batch_dims: int = 0, **_: bool) -> Array:
    indices, batch = checked_indices(indices, x.shape[axis], version), x.shape[:batch_dims]
    require(batch == indices.shape[:batch_dims], "data and indices differ in their batch dimensions")
    if not batch:
        return x.take(indices, axis)
    parts = [x[i].take(indices[i], axis % x.ndim - batch_dims) for i in np.ndindex(batch)]
    return np.reshape(parts, batch + parts[0].shape)


@kernel
def gather_along_axis(x: Array, indices: Array, axis: int, version: int, **_: bool) -> Array:
    return x[_along_axis(x, indices, axis, version)]


@kernel
def gather_nd(x: Array, indices: Array, version: int, batch_dims: int = 0, **_: bool) -> Array:
    return x[_by_last_axis(x, indices, batch_dims, version)]


def _scatter(data: Array, index: tuple, updates: Array, mode: str) -> Array:
    result = data.astype(np.float64) if mode == "div" else data.copy()
    require(result[index].shape == updates.shape, f"updates are {updates.shape}, not {result[index].shape}")
    if mode == "update":
        result[index] = updates
    else:
        _SCATTER_MODES[mode].at(result, index, updates)
    return result


@kernel
def scatter(data: Array, indices: Array, updates: Array, axis: int, mode: str, version: int, **_: bool) -> Array:
    index = (slice(None),) * (axis % data.ndim) + (checked_indices(indices, data.shape[axis], version),)
    return _scatter(data, index, updates, mode)


@kernel
def scatter_along_axis(
    data: Array, indices: Array, updates: Array, axis: int, mode: str, version: int, **_: bool
) -> Array:
    return _scatter(data, _along_axis(data, indices, axis, version), updates, mode)


@kernel
def scatter_nd(data: Array, indices: Array, updates: Array, mode: str, version: int, **_: bool) -> Array:
    return _scatter(data, _by_last_axis(data, indices, 0, version), updates, mode)
