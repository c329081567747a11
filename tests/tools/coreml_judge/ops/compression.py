"""quantize, dequantize and the constexpr_ ops that expand compressed weights."""

import math

import numpy as np

from ..blob import unpack_bits
from .registry import KERNELS, Array, along, kernel

_ZERO = np.zeros((), np.float32)

KERNELS.update(constexpr_cast=lambda source_val, output_dtype: source_val)


@kernel
def quantize(
    input: Array, scale: Array, output_dtype: str, zero_point: Array = _ZERO, axis: int | None = None
) -> Array:
    limits = np.iinfo(output_dtype)
    steps = np.round(input / along(scale, axis, input.ndim)) + along(zero_point, axis, input.ndim)
    return np.clip(steps, limits.min, limits.max)


@kernel
def dequantize(input: Array, scale: Array, zero_point: Array = _ZERO, axis: int | None = None) -> Array:
    return (input.astype(np.float32) - along(zero_point, axis, input.ndim)) * along(scale, axis, input.ndim)


@kernel
def constexpr_affine_dequantize(quantized_data: Array, zero_point: Array, scale: Array, axis: int) -> Array:
    return dequantize(quantized_data, scale, zero_point, axis)


def _block_index(shape: tuple[int, ...], blocks: tuple[int, ...]) -> tuple:
    """For each element of a tensor, the index of the block in which it lies."""
    return np.ix_(*(np.arange(size) // (size // count) for size, count in zip(shape, blocks)))


@kernel
def constexpr_blockwise_shift_scale(data: Array, scale: Array, offset: Array | None = None) -> Array:
    block = _block_index(data.shape, scale.shape)
    return (data.astype(np.float32) - (0 if offset is None else offset[block])) * scale[block]


@kernel
def constexpr_lut_to_dense(indices: Array, lut: Array, shape: list[int] | None = None, vector_axis: int = 0) -> Array:
    if shape is not None:  # before iOS18: one table, and indices packed into bytes
        return lut[unpack_bits(indices, len(lut).bit_length() - 1, math.prod(shape))].reshape(shape)
    axis = vector_axis % indices.ndim
    vectors = np.moveaxis(lut[(*_block_index(indices.shape, lut.shape), indices)], -1, axis + 1)
    return vectors.reshape(*indices.shape[:axis], -1, *indices.shape[axis + 1 :])


@kernel
def constexpr_sparse_to_dense(nonzero_data: Array, mask: Array, shape: list[int] | None = None) -> Array:
    if shape is not None:  # before iOS18: the mask is packed into bytes
        mask = unpack_bits(mask, 1, math.prod(shape)).reshape(shape)
    dense = np.zeros(mask.shape, nonzero_data.dtype)
    dense[mask != 0] = nonzero_data
    return dense


@kernel
def constexpr_lut_to_sparse(
    indices_mask: Array, indices_nonzero_data: Array, lut: Array, vector_axis: int = 0
) -> tuple:
    indices = constexpr_sparse_to_dense(indices_nonzero_data, indices_mask)
    mask = indices_mask.repeat(lut.shape[-1], vector_axis)
    return mask, constexpr_lut_to_dense(indices, lut, vector_axis=vector_axis)[mask != 0]


@kernel
def constexpr_sparse_blockwise_shift_scale(data_mask: Array, nonzero_data: Array, **shift_scale: Array) -> tuple:
    dense = constexpr_blockwise_shift_scale(constexpr_sparse_to_dense(nonzero_data, data_mask), **shift_scale)
    return data_mask, dense[data_mask != 0]
