"""Lists of tensors."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import NotJudged, require
from .registry import KERNELS, Array, kernel


@dataclass(frozen=True)
class TensorList:
    items: tuple[Array | None, ...]
    blank: Array | None  # what an unwritten element reads as; None if the element shape is symbolic
    can_grow: bool


KERNELS.update(
    list_length=lambda ls: len(ls.items),
    list_write=lambda ls, index, value: list_scatter(ls, index.reshape(1), value[None]),
    list_gather=lambda ls, indices: np.stack([list_read(ls, index) for index in indices]),
)


@kernel
def make_list(init_length: Array, dynamic_length: bool, elem_shape: list[Array], dtype: str) -> TensorList:
    blank = (
        np.zeros([size.item() for size in elem_shape]) if all(size.dtype.kind == "i" for size in elem_shape) else None
    )
    return TensorList((blank,) * init_length.item(), blank, dynamic_length)


@kernel
def list_read(ls: TensorList, index: Array) -> Array:
    position = index.item()
    require(0 <= position < len(ls.items), f"index {position} is outside a list of length {len(ls.items)}")
    if ls.items[position] is None:
        raise NotJudged(f"element {position} has a symbolic shape and was never written")
    return ls.items[position]


@kernel
def list_scatter(ls: TensorList, indices: Array, value: Array) -> TensorList:
    items = list(ls.items)
    for index, element in zip(indices.tolist(), value, strict=True):
        fits = index >= 0 and (ls.can_grow or index < len(items))
        require(fits, f"index {index} is outside a list of length {len(items)}")
        items += [ls.blank] * (index + 1 - len(items))
        items[index] = element
    return replace(ls, items=tuple(items))
