"""MIL programs for coremltools to write. Each builds many ops side by side, since a conversion is slow to start."""

import numpy as np
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import types

from harness import random_floats

INPUTS = {
    "x": random_floats(2, 4, 6, 8),
    "steps": random_floats(5, 2, 3),
    "n": np.array([[3, 0, 1], [2, 2, 1]], np.int32),
}
UNARY = """abs acos asin atan atanh ceil cos cosh erf exp exp2 floor identity inverse log relu relu6 round rsqrt sigmoid
sign silu sin sinh softplus softsign sqrt square tan tanh softmax gelu l2_norm instance_norm"""
BINARY = "add sub mul real_div floor_div mod pow maximum minimum equal not_equal less less_equal greater greater_equal"
REDUCTIONS = "sum mean prod max min l1_norm l2_norm sum_square log_sum log_sum_exp"


def weights(*shape, seed=1):
    return random_floats(*shape, seed=seed)


def elementwise(x, steps, n):
    unit = mb.sigmoid(x=x)
    yield from (getattr(mb, op)(x=unit) for op in UNARY.split())
    yield from (getattr(mb, op)(x=unit, y=mb.reverse(x=unit)) for op in BINARY.split())
    yield from (getattr(mb, op)(x=mb.sub(x=n, y=2), y=2) for op in ("floor_div", "mod", "mul"))
    yield from (getattr(mb, op)(x=x, alpha=0.3) for op in ("elu", "leaky_relu", "thresholded_relu", "threshold"))
    for op in ("clip", "clamped_relu", "linear_activation", "scaled_tanh", "sigmoid_hard"):
        yield getattr(mb, op)(x=x, alpha=0.3, beta=0.7)
    yield from (mb.gelu(x=x, mode=mode) for mode in ("TANH_APPROXIMATION", "SIGMOID_APPROXIMATION"))
    yield mb.thresholded_relu(x=mb.round(x=x), alpha=1.0)
    yield mb.inverse(x=unit, epsilon=0.5)
    yield mb.prelu(x=x, alpha=weights(4))
    yield mb.softplus_parametric(x=x, alpha=weights(4), beta=weights(4, seed=2))
    high, low = mb.greater(x=x, y=-0.5), mb.less(x=x, y=0.5)
    yield from (getattr(mb, f"logical_{op}")(x=high, y=low) for op in ("and", "or", "xor"))
    yield mb.select(cond=mb.logical_not(x=high), a=x, b=unit)
    yield mb.cast(x=mb.mul(x=x, y=3.0), dtype="int32")
    yield from (getattr(mb, f"reduce_{op}")(x=unit, axes=[1, -1]) for op in REDUCTIONS.split())
    yield mb.reduce_sum(x=steps, keep_dims=True)
    yield mb.reduce_argmax(x=x, axis=1)
    yield mb.reduce_argmin(x=x, keep_dims=True)
    yield mb.cumsum(x=x, axis=2, exclusive=True, reverse=True)
    yield mb.argsort(x=x, axis=1)
    yield from mb.topk(x=x, k=3, axis=2, ascending=True)


def layers(x, steps, n):
    yield mb.conv(x=x, weight=weights(6, 2, 3, 2), bias=weights(6), groups=2, strides=[2, 1], pad_type="same")
    yield mb.conv(x=x, weight=weights(3, 4, 2, 2), dilations=[2, 1], pad_type="custom", pad=[1, 0, 2, 3])
    yield mb.conv(x=steps, weight=weights(3, 2, 2), pad_type="custom", pad=[1, 1])
    kernel = {"x": x, "weight": weights(4, 3, 3, 2), "strides": [2, 3]}
    yield mb.conv_transpose(**kernel, bias=weights(3), pad_type="custom", pad=[1, 2, 0, 1])
    yield mb.conv_transpose(**kernel, pad_type="same")
    yield mb.conv_transpose(**kernel, output_shape=[2, 3, 14, 24], pad_type="valid")
    window = {"x": x, "kernel_sizes": [3, 2], "strides": [2, 2]}
    yield mb.max_pool(**window, pad_type="valid", ceil_mode=True)
    yield mb.l2_pool(**window, pad_type="same")
    yield mb.avg_pool(**window, pad_type="custom", pad=[1, 1, 1, 0])
    yield mb.avg_pool(**window, pad_type="same", exclude_padding_from_average=True)
    yield mb.linear(x=steps, weight=weights(7, 3), bias=weights(7))
    yield mb.matmul(x=x, y=x, transpose_x=True)
    yield mb.einsum(values=(x, mb.transpose(x=x, perm=[0, 3, 2, 1])), equation="nchw,nwhu->nchu")
    yield mb.batch_norm(x=x, mean=weights(4), variance=weights(4) ** 2, beta=weights(4, seed=2), epsilon=0.1)
    yield mb.layer_norm(x=x, axes=[-2, -1], gamma=weights(6, 8))
    yield mb.layer_norm(x=x, axes=[1, 3], gamma=weights(4, 8), beta=weights(4, 8, seed=2))
    yield mb.local_response_norm(x=x, size=3, alpha=0.5)

    def cell(gates, suffix="", seed=1):
        shapes = {"weight_ih": (gates * 4, 3), "weight_hh": (gates * 4, 4), "bias": (gates * 4,)}
        return {name + suffix: weights(*shape, seed=seed) for name, shape in shapes.items()}

    h, both = weights(2, 4), weights(2, 8)
    yield from mb.rnn(x=steps, initial_h=h, **cell(1), activation="relu", direction="reverse", output_sequence=True)
    yield from mb.gru(x=steps, initial_h=h, **cell(3), output_sequence=True)
    yield from mb.lstm(x=steps, initial_h=h, initial_c=-h, **cell(4), peephole=weights(12))
    two_ways = {"direction": "bidirectional", "output_sequence": True, **cell(4), **cell(4, "_back", 2)}
    yield from mb.lstm(x=steps, initial_h=both, initial_c=-both, **two_ways)


def movement(x, steps, n):
    yield mb.reshape(x=x, shape=[0, -1, 0, 2])
    yield mb.flatten2d(x=x, axis=-1)
    yield mb.squeeze(x=mb.expand_dims(x=steps, axes=[0, -1]), axes=[0])
    yield mb.tile(x=steps, reps=[1, 2, 3])
    yield mb.concat(values=[x, mb.exp(x=x)], axis=1, interleave=True)
    yield mb.stack(values=[steps, mb.exp(x=steps)], axis=-1)
    yield from mb.split(x=x, num_splits=2, axis=2)
    yield from mb.split(x=x, split_sizes=[1, 3], axis=1)
    yield from (mb.pad(x=x, pad=[1, 2, 0, 3], mode=m, constant_val=2.0) for m in ("constant", "reflect", "replicate"))
    yield mb.band_part(x=x, lower=1, upper=2)
    yield mb.reverse_sequence(x=steps, lengths=[2, 5], seq_axis=0, batch_axis=1)
    yield mb.depth_to_space(x=x, block_size=2)
    yield mb.space_to_depth(x=x, block_size=2)
    yield mb.pixel_shuffle(x=x, upscale_factor=2)
    tiles = mb.space_to_batch(x=x, block_shape=[2, 3], paddings=[[1, 1], [0, 1]])
    yield tiles
    yield mb.batch_to_space(x=tiles, block_shape=[2, 3], crops=[[0, 1], [2, 0]])
    yield mb.crop(x=x, crop_height=[1, 2], crop_width=[0, 3])
    yield mb.sliding_windows(x=x, axis=2, size=3, stride=2)
    masks = {"begin_mask": [False, True, False, True], "end_mask": [False, True, False, False]}
    bounds = {"begin": [-1, 1, 1, 0], "end": [0, 2, -1, 2], "stride": [1, -1, 2, -2]}
    yield mb.slice_by_index(x=x, **bounds, **masks, squeeze_mask=[True, False, False, False])
    yield mb.slice_by_size(x=x, begin=[0, -3, 1, 2], size=[-1, 2, 3, -1])
    row = mb.slice_by_index(x=n, begin=[0, 0], end=[1, 3], squeeze_mask=[True, False])
    yield mb.slice_by_index(x=steps, begin=row, end=[5, 2, 3])
    yield mb.fill(shape=mb.add(x=row, y=1), value=1.5)
    yield mb.range_1d(start=1, end=mb.reduce_sum(x=n), step=3)
    yield mb.non_zero(x=n)
    yield mb.one_hot(indices=mb.sub(x=n, y=1), one_hot_vector_size=4, axis=1, on_value=2.0, off_value=-1.0)
    yield mb.gather(x=x, indices=n, axis=2)
    yield mb.gather_along_axis(x=weights(2, 5), indices=n, axis=1)
    yield mb.gather_nd(x=weights(4, 3, 2, 5), indices=n)
    for mode in ("update", "add", "sub", "mul", "div", "max"):
        yield mb.scatter(data=x, indices=row, updates=weights(2, 3, 6, 8), axis=1, mode=mode)
    yield mb.scatter_along_axis(data=weights(2, 5), indices=n, updates=weights(2, 3), axis=1)
    yield mb.scatter_nd(data=weights(4, 3, 2), indices=n, updates=weights(2), mode="min")


def images(x, steps, n):
    for mode in ("DEFAULT", "STRICT_ALIGN_CORNERS", "ALIGN_CORNERS", "OFFSET_CORNERS", "UNALIGN_CORNERS"):
        for height in (1, 11):
            yield mb.resize_bilinear(x=x, target_size_height=height, target_size_width=5, sampling_mode=mode)
    yield mb.resize_nearest_neighbor(x=x, target_size_height=9, target_size_width=5)
    yield mb.upsample_nearest_neighbor(x=x, scale_factor_height=2, scale_factor_width=3)
    yield mb.upsample_nearest_neighbor(x=x, scale_factor_height=1.7, scale_factor_width=0.7)
    for aligned in (False, True):
        yield mb.upsample_bilinear(x=x, scale_factor_height=1.7, scale_factor_width=2.0, align_corners=aligned)
        for padding in ("constant", "border", "reflection", "symmetric"):
            for units in ("unnormalized", "normalized_minus_one_to_one", "normalized_zero_to_one"):
                how = {"padding_mode": padding, "coordinates_mode": units, "align_corners": aligned}
                grid = weights(2, 3, 5, 2)
                yield mb.resample(x=x, coordinates=grid, sampling_mode="bilinear", padding_value=0.5, **how)
    how = {"padding_mode": "constant", "coordinates_mode": "normalized_minus_one_to_one", "align_corners": True}
    yield mb.resample(x=x, coordinates=weights(2, 3, 5, 2), sampling_mode="nearest", padding_value=0.0, **how)
    size = {"output_height": 3, "output_width": 4}
    yield mb.affine(x=x, transform_matrix=weights(1, 6), **size, sampling_mode="bilinear", padding_value=0.0, **how)


def boxes(x, steps, n):
    corners = np.array([[0, 0.5, 1, 4, 6.5], [0, -1, 2, 3, 9], [0, 2, 2, 5, 3]], np.float32)[:, None, :, None, None]
    size, single = {"target_height": 3, "target_width": 2}, mb.reshape(x=x, shape=[1, 8, 6, 8])
    for mode in ("DEFAULT", "STRICT_ALIGN_CORNERS", "OFFSET_CORNERS"):
        yield mb.crop_resize(x=single, **size, roi=corners, sampling_mode=mode, spatial_scale=0.9)
    centred = {"box_coordinate_mode": "CENTER_SIZE_WIDTH_FIRST", "normalized_coordinates": True}
    yield mb.crop_resize(x=x, **size, roi=corners[:, :, 1:] / 7, **centred)
    found, scores = mb.sigmoid(x=mb.reshape(x=x, shape=[2, -1, 4])), weights(2, 48, 3)
    for least in (1.0, 9.0):
        limits = {"iou_threshold": 0.3, "score_threshold": least, "max_boxes": 12}
        yield from mb.non_maximum_suppression(boxes=found, scores=scores, **limits)


def branches(x, steps, n):
    total = mb.reduce_sum(x=n)
    for bound in (3, 30):
        yield mb.cond(pred=mb.less(x=total, y=bound), _true_fn=lambda: mb.exp(x=x), _false_fn=lambda: mb.abs(x=x))
    yield from mb.while_loop(
        _cond=lambda i, _: mb.less(x=i, y=total),
        _body=lambda i, state: (mb.add(x=i, y=2), mb.add(x=mb.tanh(x=state), y=steps)),
        loop_vars=(0, steps),
    )


def lists(x, steps, n):
    items = mb.list_scatter(ls=mb.make_list(init_length=2, elem_shape=(2, 3)), indices=[4, 0, 1, 2, 3], value=steps)
    items = mb.list_write(ls=items, index=6, value=mb.cast(x=n, dtype="fp32"))
    yield mb.list_length(ls=items)
    yield mb.list_read(ls=items, index=4)
    yield mb.list_gather(ls=items, indices=[6, 5, 0])


def since_ios16(x, steps, n):
    yield mb.pixel_unshuffle(x=x, downscale_factor=np.uint32(2))
    yield mb.fill_like(ref_tensor=x, value=3.0)
    yield mb.reshape_like(x=x, ref_tensors=(x, x), begins=(2, 0), ends=(0, 2), end_masks=(True, False))
    yield mb.gather(x=x, indices=n, axis=2, batch_dims=1)
    yield mb.gather_nd(x=x, indices=n, batch_dims=1)
    yield mb.conv(x=x, weight=weights(3, 4, 2, 2), pad_type="same_lower")
    yield mb.upsample_bilinear(x=x, scale_factor_height=2, align_corners=False, half_pixel_centers=False)
    packed = np.random.default_rng(0).integers(0, 256, 12, np.uint8)
    compressed = [
        mb.constexpr_affine_dequantize(
            quantized_data=packed.reshape(4, 3), zero_point=np.uint8(7), scale=weights(3), axis=1
        ),
        mb.constexpr_lut_to_dense(indices=packed[:9], lut=weights(64), shape=np.array([4, 3], np.uint32)),
        mb.constexpr_sparse_to_dense(
            nonzero_data=weights(5), mask=np.array([0b10010110, 0b0100], np.uint8), shape=np.array([4, 3], np.uint32)
        ),
        mb.constexpr_cast(source_val=weights(4, 3).astype(np.float16), output_dtype="fp32"),
    ]
    yield from (mb.linear(x=steps, weight=weight) for weight in compressed)


def since_ios17(x, steps, n):
    yield mb.reshape(x=x, shape=[8, 0, 0])
    found = mb.sigmoid(x=mb.reshape(x=x, shape=[1, 4, -1]))
    yield from mb.non_maximum_suppression(boxes=found, scores=weights(1, 2, 96), iou_threshold=0.4, max_boxes=40)
    yield mb.crop_resize(x=x, boxes=weights(3, 4) ** 2, box_indices=[1, 0, 1], target_height=2, pad_value=7.0)
    parameters = {"scale": weights(4) ** 2 + 0.1, "zero_point": np.arange(4, dtype=np.int8), "axis": 1}
    yield mb.dequantize(input=mb.quantize(input=x, output_dtype="int8", **parameters), **parameters)
    yield mb.resize(x=x, shape=[9, 3], resized_dims=np.uint32(2), sampling_mode="UNALIGN_CORNERS")
    yield mb.resize(x=x, shape=[9, 3], resized_dims=np.uint32(2), interpolation_mode="NEAREST_NEIGHBOR")
    yield mb.linear(x=steps, weight=weights(7, 3).astype(np.float16))


def since_ios18(x, steps, n):
    yield mb.scaled_dot_product_attention(query=x, key=mb.exp(x=x), value=x, attn_mask=weights(6, 6))
    yield mb.slice_update(x=steps, update=weights(2, 2, 1), begin=[1, 0, 2], end=[5, 2, 3], stride=[2, 1, 1])
    numbers = np.random.default_rng(0).integers(0, 8, (4, 8))
    data, indices = (numbers - 4).astype(types.np_int4_dtype), numbers.astype(types.np_uint3_dtype)
    mask = (numbers % 3 == 0).astype(types.np_uint1_dtype)
    kept = data[mask == 1]
    sparse = [
        (mask, weights(len(kept))),
        mb.constexpr_sparse_blockwise_shift_scale(data_mask=mask, nonzero_data=kept, scale=weights(4, 1)),
        mb.constexpr_lut_to_sparse(indices_mask=mask, indices_nonzero_data=indices[mask == 1], lut=weights(1, 1, 8, 1)),
    ]
    compressed = [
        *(mb.constexpr_blockwise_shift_scale(data=data, scale=weights(*s)) for s in [(1, 1), (4, 1), (4, 2), (2, 4)]),
        mb.constexpr_blockwise_shift_scale(data=data, scale=weights(4, 2), offset=weights(4, 2, seed=2)),
        mb.constexpr_lut_to_dense(indices=indices, lut=weights(2, 1, 8, 1)),
        mb.constexpr_lut_to_dense(indices=indices, lut=weights(1, 1, 8, 2), vector_axis=0),
        *(mb.constexpr_sparse_to_dense(mask=where, nonzero_data=values) for where, values in sparse),
    ]
    yield from (mb.linear(x=x, weight=weight) for weight in compressed)


PROGRAMS = [
    (elementwise, "iOS15"),
    (layers, "iOS15"),
    (movement, "iOS15"),
    (images, "iOS16"),
    (boxes, "iOS16"),
    (branches, "iOS17"),
    (lists, "iOS15"),
    (since_ios16, "iOS16"),
    (since_ios17, "iOS17"),
    (since_ios18, "iOS18"),
    (layers, "iOS26"),
]
