"""Opsets newer than the ONNX library, and ops that onnxruntime cannot run. numpy gives the expected values."""

import math

import numpy as np
import onnx
import pytest

from harness import assert_close, onnxruntime_outputs, random_floats, write_onnx

X = random_floats(2, 2, 4, 4)
W = random_floats(4, 3)
CENTRED = X - X.mean((0, 2, 3), keepdims=True)

# name: (opset, nodes, result)
MEANINGS = {
    "unchanged": (29, "y = Add(x, x)", X + X),
    "library_function": (29, "s = Constant <value_ints = [2,2,2,2]> ()  y = CenterCropPad(x, s)", X[..., 1:3, 1:3]),
    "float_mod": (28, "d = Constant <value_float = 0.75> ()  y = Mod(x, d)", X % np.float32(0.75)),
    "space_to_depth": (
        28,
        'y = SpaceToDepth <blocksize = 2, mode = "CRD"> (x)',
        X.reshape(2, 2, 2, 2, 2, 2).transpose(0, 1, 3, 5, 2, 4).reshape(2, 8, 2, 2),
    ),
    "swiglu": (28, "y = SwiGLU <alpha = 2.0> (x, x)", X * X / (1 + np.exp(-2 * X))),
    "geglu": (29, "y = GeGLU(x, x)", X * X * np.vectorize(math.erfc)(-X / 2**0.5) / 2),
    "gemm_of_a_batch": (29, "y = Gemm <transA = 1> (x, w)", X.swapaxes(2, 3) @ W),
    "hamming_window": (29, "n = Constant <value_int = 8> ()  y = HammingWindow <periodic = 0> (n)", np.hamming(8)),
    "epsilon": (
        29,
        "y = MeanVarianceNormalization <epsilon = 0.5> (x)",
        CENTRED / (X.std((0, 2, 3), keepdims=True) + 0.5),
    ),
    "expand_dims": (17, "a = Constant <value = int32 {-2}> ()  y = com.microsoft.ExpandDims(x, a)", X[..., None, :]),
    "erfc": (17, "y = Erfc(x)", np.vectorize(math.erfc)(X)),
    "constant_fill": (8, "y = ConstantFill <value = 2.5, extra_shape = [3]> (x)", np.full((*X.shape, 3), 2.5)),
}


def write(path, text, opset, **weights):
    model = onnx.load(write_onnx(path, text, **weights))
    model.opset_import[0].version = opset
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("name", MEANINGS)
def test_meaning_survives_the_way_back(name, graphmill, tmp_path):
    opset, nodes, result = MEANINGS[name]
    model = write(tmp_path / "m.onnx", f"g (float[2,2,4,4] x) => (float[] y) {{ {nodes} }}", opset, w=W)
    assert onnx.load(graphmill.convert(model, "out.onnx")).opset_import[0].version == min(max(opset, 13), 27)
    back = graphmill.convert(model, "out.onnx", "--opset", "21")
    assert_close(onnxruntime_outputs(back, {"x": X}), {"y": result.astype(np.float32)})


def test_signed_shifts(graphmill, tmp_path):
    text = 'g (int32[5] x, int32[5] n) => (int32[5] y) { y = BitShift <direction = "RIGHT"> (x, n) }'
    back = graphmill.convert(write(tmp_path / "m.onnx", text, 28), "out.onnx", "--opset", "21")
    inputs = {"x": np.int32([-9, 9, -9, 9, 9]), "n": np.int32([1, 1, -3, -3, 40])}
    assert onnxruntime_outputs(back, inputs)["y"].tolist() == [-5, 4, -1, 0, 0]


@pytest.mark.parametrize(
    ("opset", "op", "message"),
    [(30, "Relu", "knows 1 to 29"), (29, "Log1p", "from opset 29"), (29, "CausalConvWithState", "from opset 29")],
)
def test_what_is_not_known_is_refused(opset, op, message, graphmill, tmp_path):
    model = write(tmp_path / "m.onnx", f"g (float[2] x) => (float[2] y) {{ y = {op}(x) }}", opset)
    assert message in graphmill("convert", model, "-o", "out.onnx", "--keep-custom-ops", status=1).stderr


def test_dropout_obeys_a_flag_that_is_an_input(graphmill, onnx_model):
    text = "g (float[4000] x, bool training) => (float[4000] y) { y = Dropout <seed = 1> (x, ratio, training) }"
    model, x = onnx_model(text, ratio=np.float32(0.75)), np.ones(4000, np.float32)
    assert (graphmill.run(model, {"x": x, "training": np.array(False)})["y"] == 1).all()
    y = graphmill.run(model, {"x": x, "training": np.array(True)})["y"]
    assert set(y) == {0, 4}
    assert y.mean() == pytest.approx(1, abs=0.1)


def test_an_output_without_an_agreed_meaning_cannot_be_read(graphmill, onnx_model):
    text = "g (float[2,3] x) => (float[3] y) { a, b, c, d, y = BatchNormalization(x, s, s, s, s) }"
    assert "not supported" in graphmill("inspect", onnx_model(text, 12, s=np.ones(3, np.float32)), status=1).stderr
