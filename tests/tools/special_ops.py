"""Uses of ONNX's image, recurrent, signal and quantised ops that its own test suite leaves out."""

from itertools import product

import numpy as np

from single_node import SingleNode, f32, fed, floats, i64, integers

IMAGE = fed("n 2 h w")
MODES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "floor"]


def resize(scales=None, sizes=None, roi=None, coordinates="half_pixel", **more):
    return SingleNode("Resize", IMAGE, roi, scales, sizes, coordinate_transformation_mode=coordinates, **more)


def resizes():
    for coordinates, rounding in zip(MODES, ROUNDINGS):
        yield resize(f32([1, 1, 1.7, 0.6]), coordinates=coordinates, mode="linear")
        yield resize(sizes=i64([15, 3]), axes=[2, 3], coordinates=coordinates, nearest_mode=rounding)
    yield resize(f32([1, 1, 2, 0.5]), mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5)
    yield resize(f32([1, 1, 0.5, 0.3]), mode="linear", antialias=1)
    yield resize(sizes=i64([3, 9]), axes=[2, 3], mode="cubic", antialias=1, exclude_outside=1)
    yield resize(sizes=i64([9, 9]), axes=[2, 3], mode="linear", keep_aspect_ratio_policy="not_larger")
    yield resize(fed("4", f32([1, 1, 2, 1.5])), mode="linear")
    roi = f32([0, 0, 0.3, -0.2, 1, 1, 1.2, 0.8])
    yield resize(f32([1, 1, 2, 2]), roi=roi, coordinates="tf_crop_and_resize", mode="linear", extrapolation_value=9.0)
    yield SingleNode("Resize", IMAGE, f32([1, 1, 1.7, 0.6]), version=10)
    yield SingleNode("Upsample", IMAGE, version=7, scales=[1.0, 1.0, 2.0, 1.5], mode="linear")


def samplers():
    for mode, padding in product(["linear", "nearest", "cubic"], ["zeros", "border", "reflection"]):
        grid = fed("n s 3 2", floats("n s 3 2", 1.5))
        yield SingleNode("GridSample", IMAGE, grid, mode=mode, padding_mode=padding, align_corners=mode == "nearest")
    yield SingleNode("AffineGrid", fed("2 2 3"), i64([2, 1, 4, 5]))
    corners = np.sort(np.abs(floats("r 2 2", 8)) - 1, 1).reshape(-1, 4)
    images = integers("r", np.int64, 0, 2)
    for mode, ratio in product(["avg", "max"], [0, 2]):
        bins = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "sampling_ratio": ratio}
        yield SingleNode(
            "RoiAlign", IMAGE, fed("r 4", corners), fed("r", images), mode=mode, version=16 - ratio, **bins
        )
    rois = fed("r 5", np.c_[images, corners], np.float32)
    yield SingleNode("MaxRoiPool", IMAGE, rois, pooled_shape=[2, 3], spatial_scale=0.5)
    window = {"strides": [2, 1], "pads": [1, 0, 2, 1], "dilations": [1, 2]}
    yield SingleNode("Col2Im", fed("n 12 8"), i64([2, 5]), i64([3, 2]), **window)
    places = fed("1 2 2", [[[1, 2], [4, 7]]])
    yield SingleNode("MaxUnpool", fed("1 2 2"), places, kernel_shape=[2], strides=[2])


def recurrent(op, gates, directions, *more, **attributes):
    weights = [floats(f"{directions} {gates * 3} {size}", 0.7) for size in (5, 3)]
    operands = [fed("s n 5"), *weights, floats(f"{directions} {gates * 6}"), *more]
    return SingleNode(op, *operands, outputs="yhc" if op == "LSTM" else "yh", hidden_size=3, **attributes)


def sequences():
    lengths, state = fed("n", [4, 2], np.int32), fed("2 n 3")
    both = {"direction": "bidirectional"}
    yield recurrent("LSTM", 4, 2, lengths, state, fed("2 n 3", seed=1), floats("2 9"), **both)
    yield recurrent("LSTM", 4, 2, **both)
    yield recurrent("LSTM", 4, 1, direction="reverse", clip=0.5, input_forget=1)
    curves = {"activation_alpha": [0.3, 0.1, 1.5], "activation_beta": [0.4, 0.7]}
    yield recurrent("LSTM", 4, 1, activations=["HardSigmoid", "LeakyRelu", "ScaledTanh"], **curves)
    yield recurrent("GRU", 3, 2, lengths, state, linear_before_reset=1, **both)
    yield recurrent("GRU", 3, 1, fed("n", [0, 3], np.int32), direction="reverse", clip=0.8)
    yield recurrent("RNN", 1, 2, lengths, state, activations=["Relu", "Tanh"], **both)
    yield SingleNode("ReverseSequence", fed("n s 3"), fed("n", [3, 1]), batch_axis=0, time_axis=1)


def algebra():
    for equation, *shapes in [
        ("bhqd,bhkd->bhqk", "n 2 s 3", "n 2 t 3"),
        ("...ij,...j", "n 1 3 s", "1 h s"),
        ("iij,jk,kl->li", "s s 3", "3 w", "w 2"),
        ("i,j", "h", "w"),
        ("ij,ij->i", "h w", "h 1"),
        ("ba", "h w"),
    ]:
        yield SingleNode("Einsum", *map(fed, shapes), equation=equation)
    yield SingleNode("Det", fed("n h h"))
    yield SingleNode(
        "Det", fed("2 3 3", [[[0, 1, 0], [0, 0, 2], [3, 0, 0]], [[1, 2, 3], [2, 4, 6], [0, 0, 0]]], np.float32)
    )
    yield SingleNode("DFT", fed("n w 2"), inverse=1)
    yield SingleNode("DFT", fed("n w 3 1"), None, fed("", -3))
    yield SingleNode("DFT", fed("n w 1"), i64(10), onesided=1)
    yield SingleNode("DFT", fed("n w 3 2"), i64(4), version=17, axis=1)
    yield SingleNode("STFT", fed("n w 1"), i64(2), floats("4"))


def selections():
    boxes, scores = fed("n t 4", np.abs(floats("n t 4")) + f32([0, 0, 1, 1])), fed("n 3 t")
    yield SingleNode("NonMaxSuppression", boxes, scores, i64([2**63 - 1]), f32([0.1]))
    yield SingleNode("NonMaxSuppression", boxes, scores, i64([2]), f32([0.3]), f32([0.2]), center_point_box=1)
    rows = fed("t 2", integers("t 2", np.float32, 0, 2))
    yield SingleNode("Unique", rows, outputs="yivc", axis=0)
    yield SingleNode("Unique", rows, outputs="yivc", axis=0, sorted=0)
    yield SingleNode("Compress", fed("h w"), fed("s", [True, False, True, True]), axis=1)


def attention():
    query, cache = fed("n 4 s 6"), [fed("n 2 p 6", seed=seed) for seed in (1, 2)]
    fresh = [fed("n 2 s 6", seed=seed) for seed in (3, 4)]
    yield SingleNode("Attention", query, *fresh, None, *cache, outputs="ykv", version=23, is_causal=1)
    yield SingleNode("Attention", query, *fresh, fed("s s"), version=23, softcap=2.0, scale=0.3)
    places = fed("n s", integers("n s", np.int64, 0, 9))
    tables = floats("9 2"), floats("9 2", seed=1)
    yield SingleNode("RotaryEmbedding", query, *tables, places, version=23, interleaved=1, rotary_embedding_dim=4)


def quantised():
    yield SingleNode("DynamicQuantizeLinear", fed("h w"), outputs="ysz")
    yield SingleNode("DynamicQuantizeLinear", fed("3", f32([0, 0, 0])), outputs="ysz")
    # These sums are past what float32 can count.
    deep = fed("n 2000", integers("n 2000", np.uint8, 200, 256))
    weight = integers("2000 3", np.uint8, 201, 256)
    yield SingleNode("MatMulInteger", deep, weight, np.uint8(1), np.uint8([2, 0, 5]))
    image = fed("1 300 h w", integers("1 300 h w", np.uint8, 200, 256))
    yield SingleNode("ConvInteger", image, integers("2 300 3 3", np.uint8, 201, 256), np.uint8(3), pads=[1, 1, 1, 1])
    x = fed("n 4 h w", integers("n 4 h w", np.uint8, 0, 256)), f32(0.0213), np.uint8(120)
    w = integers("2 2 3 3", np.int8, -60, 60), f32([0.0117, 0.0231]), np.int8([0, 0])
    yield SingleNode("QLinearConv", *x, *w, f32(0.0917), np.uint8(100), np.int32([900, -400]), group=2)


CASES = [*resizes(), *samplers(), *sequences(), *algebra(), *selections(), *attention(), *quantised()]
