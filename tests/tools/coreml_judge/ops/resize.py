"""Resizing, cropping and sampling of images."""

import numpy as np

from ..errors import NotJudged, require
from .registry import KERNELS, Array, along, kernel


def _grid(extent: float, count: int, mode: str) -> Array:
    """Where `count` samples fall in a run of `extent` pixels (the sampling modes of resize_bilinear)."""
    i = np.arange(count)
    if mode == "ALIGN_CORNERS" and count == 1:
        return i + (extent - 1) / 2
    if mode in ("ALIGN_CORNERS", "STRICT_ALIGN_CORNERS"):
        return i * (extent - 1) / max(count - 1, 1)
    if mode == "OFFSET_CORNERS":
        points = (i + 0.5) * max(1, extent - 1) / count
    else:
        points = i * extent / count if mode == "DEFAULT" else (i + 0.5) * extent / count - 0.5
    return points.clip(0, max(extent - 1, 0))


def _interpolate(x: Array, points: Array, axis: int) -> Array:
    points = points.clip(0, x.shape[axis] - 1)
    below = np.floor(points).astype(int)
    weight = along(points - below, axis, x.ndim).astype(np.float32)
    return x.take(below, axis) * (1 - weight) + x.take(np.ceil(points).astype(int), axis) * weight


def _linear(x: Array, sizes: list[int], mode: str) -> Array:
    for axis, size in enumerate(sizes, -len(sizes)):
        x = _interpolate(x, _grid(x.shape[axis], size, mode), axis)
    return x


def _nearest(x: Array, sizes: list[int], half_pixel: bool) -> Array:
    for axis, size in enumerate(sizes, -len(sizes)):
        x = x.take((2 * np.arange(size) + half_pixel) * x.shape[axis] // (2 * size), axis)
    return x


def _scaled(x: Array, scale_factor_height: Array, scale_factor_width: Array) -> list[int]:
    return [int(np.floor(scale * size)) for scale, size in zip((scale_factor_height, scale_factor_width), x.shape[-2:])]


KERNELS.update(
    upsample_nearest_neighbor=lambda x, **scales: _nearest(x, _scaled(x, **scales), half_pixel=False),
    resize_nearest_neighbor=lambda x, target_size_height, target_size_width: _nearest(
        x, [target_size_height, target_size_width], half_pixel=True
    ),
    resize_bilinear=lambda x, target_size_height, target_size_width, sampling_mode: _linear(
        x, [target_size_height, target_size_width], sampling_mode
    ),
)


@kernel
def upsample_bilinear(x: Array, align_corners: bool, half_pixel_centers: bool | None = None, **scales: Array) -> Array:
    if align_corners and half_pixel_centers:
        raise NotJudged("Apple does not define align_corners together with half_pixel_centers")
    unaligned = "DEFAULT" if half_pixel_centers is False else "UNALIGN_CORNERS"
    return _linear(x, _scaled(x, **scales), "STRICT_ALIGN_CORNERS" if align_corners else unaligned)


@kernel
def resize(x: Array, shape: Array, resized_dims: int, interpolation_mode: str, sampling_mode: str) -> Array:
    sizes = shape.tolist()[len(shape) - resized_dims :]
    if 0 in sizes:
        raise NotJudged("a 0 in shape: Apple's tests of it are marked as failing")
    if interpolation_mode == "LINEAR":
        return _linear(x, sizes, sampling_mode)
    if sampling_mode != "DEFAULT":
        raise NotJudged(f"Apple neither defines nor tests NEAREST_NEIGHBOR with {sampling_mode}")
    return _nearest(x, sizes, half_pixel=True)


def _crop_box(
    image: Array, box: Array, target_height: int, target_width: int, normalized_coordinates: bool,
    spatial_scale: Array, box_coordinate_mode: str, sampling_mode: str, pad_value: Array | float = 0,
) -> Array:  # fmt: skip
    if sampling_mode == "UNALIGN_CORNERS":
        raise NotJudged("UNALIGN_CORNERS: in Apple's only test of it the box has no effect, against the documentation")
    corners = box.reshape(2, 2).astype(np.float64)[:, :: -1 if "WIDTH_FIRST" in box_coordinate_mode else 1]
    if box_coordinate_mode.startswith("CENTER_SIZE"):
        corners = corners[0] + np.array([[-0.5], [0.5]]) * corners[1]
    last = np.array(image.shape[1:]) - 1
    corners = corners * spatial_scale * (last if normalized_coordinates else 1)
    inside = True
    for i, count in enumerate((target_height, target_width)):
        points = corners[0, i] + _grid(corners[1, i] - corners[0, i] + 1, count, sampling_mode)
        inside = inside & along((points > -1e-5) & (points < last[i] + 1e-5), i + 1, 3)
        image = _interpolate(image, points, i + 1)
    return np.where(inside, image, pad_value)


@kernel
def crop_resize(
    x: Array, roi: Array | None = None, boxes: Array | None = None, box_indices: Array | None = None, **options: object
) -> Array:
    if roi is not None:  # before iOS17: a box applies to every image, or starts with the index of one
        rows = roi.reshape(len(roi), -1)
        boxes, box_indices = rows[:, -4:], rows[:, :1] if rows.shape[1] == 5 else np.indices((len(roi), len(x)))[1]
    require(((box_indices >= 0) & (box_indices < len(x))).all(), f"a box index is outside the batch of {len(x)}")
    crops = np.array(
        [[_crop_box(x[int(i)], box, **options) for i in np.ravel(of)] for box, of in zip(boxes, box_indices)]
    )
    return crops[:, 0] if roi is None else crops


def _to_pixels(coordinates: Array, size: int, mode: str, align_corners: bool) -> Array:
    if mode == "unnormalized":
        return coordinates
    unit = (coordinates + 1) / 2 if mode == "normalized_minus_one_to_one" else coordinates
    return unit * (size - 1) if align_corners else unit * size - 0.5


def _fold(index: Array, size: int, padding_mode: str) -> Array:
    """Map positions outside the image to the pixels that the padding repeats."""
    if padding_mode == "reflection":
        return size - 1 - abs(index % max(2 * size - 2, 1) - (size - 1))
    if padding_mode == "symmetric":
        return np.minimum(index % (2 * size), (-1 - index) % (2 * size))
    return index.clip(0, size - 1)


def _taps(points: Array, size: int, sampling_mode: str, padding_mode: str) -> list[tuple[Array, Array]]:
    """The pixel indices that contribute to each point, with their weights."""
    if sampling_mode == "nearest":
        folded = points if padding_mode == "constant" else _fold(points, size, padding_mode)
        return [(np.round(folded).astype(int), np.ones_like(points))]
    below = np.floor(points)
    return [(below.astype(int), 1 - (points - below)), (below.astype(int) + 1, points - below)]


@kernel
def resample(
    x: Array, coordinates: Array, sampling_mode: str, padding_mode: str, padding_value: Array, coordinates_mode: str,
    align_corners: bool,
) -> Array:  # fmt: skip
    (n, _, height, width), total = x.shape, 0
    xs, ys = np.moveaxis(coordinates.astype(np.float32), -1, 0)
    for row, row_weight in _taps(
        _to_pixels(ys, height, coordinates_mode, align_corners), height, sampling_mode, padding_mode
    ):
        for column, column_weight in _taps(
            _to_pixels(xs, width, coordinates_mode, align_corners), width, sampling_mode, padding_mode
        ):
            r, c = _fold(row, height, padding_mode), _fold(column, width, padding_mode)
            pixels = x[np.arange(n)[:, None, None], :, r, c]
            if padding_mode == "constant":
                pixels = np.where(((r == row) & (c == column))[..., None], pixels, padding_value)
            total = total + pixels * (row_weight * column_weight)[..., None]
    return np.moveaxis(total, -1, 1)


@kernel
def affine(x: Array, transform_matrix: Array, output_height: int, output_width: int, **sampling: object) -> Array:
    xs, ys = np.meshgrid(np.linspace(-1, 1, output_width), np.linspace(-1, 1, output_height))
    matrices = np.broadcast_to(transform_matrix.reshape(-1, 2, 3), (len(x), 2, 3))
    return resample(x, np.einsum("nij,jhw->nhwi", matrices, [xs, ys, np.ones_like(xs)]), **sampling)
