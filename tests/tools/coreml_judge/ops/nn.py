"""Matrix products, attention and normalisation."""

import numpy as np
from scipy import special

from ..errors import NotJudged
from .registry import Array, along, kernel


@kernel
def linear(x: Array, weight: Array, bias: Array) -> Array:
    if x.dtype.kind != "f":
        raise NotJudged("Apple's tests record that linear does not work on int32")
    return x @ weight.T + bias


@kernel
def matmul(x: Array, y: Array, transpose_x: bool, transpose_y: bool) -> Array:
    return (x.swapaxes(-1, -2) if transpose_x else x) @ (y.swapaxes(-1, -2) if transpose_y else y)


@kernel
def einsum(values: list[Array], equation: str) -> Array:
    return np.einsum(equation, *values, optimize=True)


@kernel
def scaled_dot_product_attention(query: Array, key: Array, value: Array, attn_mask: Array | None = None) -> Array:
    scores = query @ key.swapaxes(-1, -2) / query.shape[-1] ** 0.5
    if attn_mask is not None:
        scores = np.where(attn_mask, scores, -np.inf) if attn_mask.dtype == bool else scores + attn_mask
    return special.softmax(scores, -1) @ value


def _standardize(x: Array, axes: tuple[int, ...], epsilon: Array) -> Array:
    centred = x - x.mean(axes, np.float64, keepdims=True)
    return centred / np.sqrt(np.square(centred).mean(axes, keepdims=True) + epsilon)


def _scale_and_shift(y: Array, axes: tuple[int, ...], gamma: Array | None = None, beta: Array | None = None) -> Array:
    shape = [size if axis in axes else 1 for axis, size in enumerate(y.shape)]
    y = y if gamma is None else y * gamma.reshape(shape)
    return y if beta is None else y + beta.reshape(shape)


@kernel
def batch_norm(x: Array, mean: Array, variance: Array, epsilon: Array, **affine: Array) -> Array:
    return _scale_and_shift(
        (x - along(mean, 1, x.ndim)) / np.sqrt(along(variance, 1, x.ndim) + epsilon), (1,), **affine
    )


@kernel
def instance_norm(x: Array, epsilon: Array, **affine: Array) -> Array:
    return _scale_and_shift(_standardize(x, tuple(range(2, x.ndim)), epsilon), (1,), **affine)


@kernel
def layer_norm(x: Array, axes: list[int], epsilon: Array, **affine: Array) -> Array:
    positive = tuple(axis % x.ndim for axis in axes)
    return _scale_and_shift(_standardize(x, positive, epsilon), positive, **affine)


@kernel
def l2_norm(x: Array, epsilon: Array) -> Array:
    return x / np.sqrt(np.square(x).sum((-3, -2, -1), keepdims=True) + epsilon)


@kernel
def local_response_norm(x: Array, size: int, alpha: Array, beta: Array, k: Array) -> Array:
    if size % 2 == 0:
        raise NotJudged("Apple does not say on which side a window of even size has the extra channel")
    squares = np.pad(np.square(x), [(0, 0), (size // 2, size // 2)] + [(0, 0)] * (x.ndim - 2))
    return x / (k + alpha / size * sum(squares[:, i : i + x.shape[1]] for i in range(size))) ** beta
