"""Nodes that onnxruntime runs though today's ONNX has no such op: withdrawn ones, its own, and those of ai.onnx.ml."""

from typing import Any

import numpy as np

from single_node import SingleNode, f32, fed, floats, i64, integers


def withdrawn(op: str, *operands: Any, **attributes: Any) -> SingleNode:
    return SingleNode(op, *operands, version=9, **attributes)


def microsoft(op: str, *operands: Any, **attributes: Any) -> SingleNode:
    return SingleNode(f"com.microsoft.{op}", *operands, **attributes)


def classical(op: str, *operands: Any, **attributes: Any) -> SingleNode:
    return SingleNode(f"ai.onnx.ml.{op}", *operands, **attributes)


IMAGE = fed("n 3 h w")
ROWS = fed("n 3", [[0, 0, 0], [-1, -2.5, -4]], np.float32)
GAPS = fed("n 3", [[np.nan, 2, 0], [1, np.nan, 7]], np.float32)
CODES = fed("n 3", [[4, 2, -1], [7, 0, 4]], np.int32)
ONE_SCORE = {"coefficients": [1.0, -2.0, 3.0], "intercepts": [0.25]}
TWO_SCORES = {"coefficients": [1.0, -2.0, 3.0, -1.0, 0.5, 0.0], "intercepts": [0.25, -1.0]}
BYTES = fed("n s 4", integers("n s 4", np.uint8, 0, 255))

CASES = [
    withdrawn("Affine", IMAGE, alpha=1.5, beta=-2.0),
    withdrawn("Crop", IMAGE, border=[1, 2, 3, 0]),
    withdrawn("Crop", IMAGE, border=[2, 1, 0, 0], scale=[2, 3]),
    withdrawn("DynamicSlice", IMAGE, i64([1, -3]), i64([3, 99]), i64([1, 3])),
    withdrawn("ImageScaler", IMAGE, scale=0.5, bias=[1.0, 2.0, -3.0]),
    withdrawn("ParametricSoftplus", IMAGE, alpha=1.5, beta=-2.0),
    withdrawn("Scale", IMAGE, scale=3.0),
    withdrawn("ScaledTanh", IMAGE, alpha=1.5, beta=0.5),
    *(
        SingleNode("MeanVarianceNormalization", fed("1 3 h w"), version=8, across_channels=a, normalize_variance=v)
        for a, v in [(0, 1), (1, 1), (0, 0)]
    ),
    microsoft("CDist", fed("n 4"), floats("3 4"), metric="euclidean"),
    microsoft("CDist", fed("n 4"), floats("3 4"), metric="sqeuclidean"),
    microsoft("GatherND", IMAGE, i64([[0, 2], [0, 1]])),
    microsoft("GridSample", IMAGE, fed("n 2 2 2"), mode="bilinear", padding_mode="border"),
    microsoft("Inverse", fed("n 3 3")),
    microsoft("Inverse", fed("2 2", [[0, 2], [4, 0]], np.float32)),
    microsoft("MatMulInteger16", fed("n 3", integers("n 3", np.int16, -99, 99)), integers("3 2", np.int16, -99, 99)),
    microsoft("NhwcMaxPool", fed("n h w 2", integers("n h w 2", np.uint8, 0, 255)), kernel_shape=[2, 3]),
    microsoft("Pad", fed("n 3"), i64([[0, 1, 2, 0]]), f32([1.5])),
    microsoft(
        "QAttention",
        *(BYTES, integers("4 12", np.uint8, 0, 255), floats("12"), f32(0.01), np.abs(floats("12", 0.01))),
        *(fed("n", [3, 4], np.int32), np.uint8(120), integers("12", np.uint8, 100, 150)),
        num_heads=2,
    ),
    microsoft("Range", f32(1), fed("", 4.5, np.float32)),
    microsoft("TransposeMatMul", fed("3 n"), floats("3 4"), transA=1, alpha=0.5),
    microsoft("Trilu", fed("h w"), i64(1), upper=0),
    microsoft("UnfoldTensor", fed("n w 2"), dim=1, size=3, step=2),
    microsoft("Unique", fed("w", [3, 1, 3, 2, 1, 3, 0], np.float32), outputs="yic"),
    classical("ArrayFeatureExtractor", fed("n 3"), i64([[2], [0]])),
    classical("Binarizer", ROWS, threshold=-2.5),
    classical("FeatureVectorizer", fed("n 3"), fed("n 2", seed=1), inputdimensions=[2, 4]),
    classical("Imputer", GAPS, imputed_value_floats=[5.0, 6.0, 7.0], replaced_value_float=float("nan")),
    classical("Imputer", ROWS, imputed_value_floats=[5.0], replaced_value_float=0.0),
    classical("LabelEncoder", fed("p", [4, 9, 2], np.int64), keys_int64s=[2, 4], values_floats=[0.5, 1.5]),
    classical("LabelEncoder", GAPS, keys_floats=[float("nan"), 7.0], values_int64s=[3, 4], default_int64=9),
    classical("LinearClassifier", fed("h 3"), outputs="yz", classlabels_ints=[3, 8], **ONE_SCORE),
    classical("LinearClassifier", fed("3"), outputs="yz", classlabels_ints=[5], **ONE_SCORE),
    *(
        classical("LinearClassifier", fed("h 3"), outputs="yz", classlabels_ints=[3, 8], post_transform=t, **TWO_SCORES)
        for t in ["NONE", "LOGISTIC", "SOFTMAX"]
    ),
    classical("LinearRegressor", ROWS, **ONE_SCORE),
    classical("LinearRegressor", fed("h 3"), targets=2, **TWO_SCORES),
    *(classical("Normalizer", ROWS, norm=norm) for norm in ["MAX", "L1", "L2"]),
    classical("OneHotEncoder", ROWS, cats_int64s=[0, -2, -4]),
    classical("Scaler", CODES, offset=[1.0, -2.0, 0.5], scale=[0.5, 2.0, 1.5]),
]
