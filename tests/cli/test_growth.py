"""Counts that must be accepted, and models whose cost must stay in proportion. tests/bench has the times."""

import numpy as np
import pytest

from harness import onnxruntime_outputs, random_floats
from make_growth import doubling, ranges


@pytest.mark.parametrize("size", ["4097", "n"])
def test_a_split_into_many(size, graphmill, onnx_model):
    parts = ", ".join(f"p{i}" for i in range(4097))
    model = onnx_model(f"g (float[{size}] x) => (float[1] y) {{ {parts} = Split(x)  y = Sub(p4096, p7) }}")
    x = random_floats(4097)
    assert graphmill.run(graphmill.convert(model, "out.onnx"), {"x": x})["y"] == x[4096] - x[7]


@pytest.mark.parametrize(("depth", "status"), [(64, 0), (65, 1)])
def test_nested_ifs(depth, status, graphmill, tmp_path):
    nodes = "y0 = Relu(x)"
    for i in range(depth):
        other = f"e () => (float[2] x{i}) {{ x{i} = Neg(x) }}"
        nodes = f"y{i + 1} = If(c) <then_branch = t () => (float[2] y{i}) {{ {nodes} }}, else_branch = {other}>"
    header = '<ir_version: 8, opset_import: ["": 17]>'
    (tmp_path / "m.txt").write_text(f"{header} g (float[2] x, bool c) => (float[2] y{depth}) {{ {nodes} }}")
    done = graphmill("convert", "m.txt", "-o", "out.mil", status=status)
    assert ("nested more than 64 deep" in done.stderr) == bool(status)


@pytest.mark.parametrize("output", ["out.onnx", "out.mlpackage"])
@pytest.mark.parametrize(
    "recipe", [doubling(25), doubling(25, "Neg"), ranges(150)], ids=["doubling", "doubling with Neg", "ranges"]
)
def test_folding_has_a_total_limit(recipe, output, graphmill, onnx_model):
    text, weights, _ = recipe
    path = graphmill.convert(onnx_model(text, **weights), output, "--precision", "float32")
    # float32, twice: a negated constant takes no memory, but is written too.
    assert sum(file.stat().st_size for file in [path, *path.rglob("*")]) < 2 * 4 * 2**22 + 200_000


@pytest.mark.parametrize("length", [1031, 2 * 1031, 4096, 100_000])
@pytest.mark.parametrize(("inverse", "onesided"), [(0, 0), (1, 0), (0, 1), (1, 1)])
def test_long_fourier_transforms(length, inverse, onesided, graphmill, onnx_model):
    x = random_floats(2, 1500, 3, 1 if onesided and not inverse else 2)
    node = f"y = DFT <axis = 1, inverse = {inverse}, onesided = {onesided}> (x, length)"
    model = onnx_model(f"g (float[n,1500,3,{x.shape[3]}] x) => (float[] y) {{ {node} }}", length=np.int64(length))
    transform = [[np.fft.fft, np.fft.rfft], [np.fft.ifft, np.fft.irfft]][inverse][onesided]
    y = transform(x[..., 0] + 1j * x[..., 1] if x.shape[3] == 2 else x[..., 0], length, axis=1)
    expected = np.stack([y.real, y.imag] if np.iscomplexobj(y) else [y], -1)
    output = model if length > 5000 else graphmill.convert(model, "out.mlpackage", "--precision", "float32")
    assert np.abs(graphmill.run(output, {"x": x})["y"] - expected).max() < 1e-5 * np.abs(expected).max()


@pytest.mark.parametrize("is_sorted", [0, 1])
@pytest.mark.parametrize("width", [1, 3])
def test_unique_of_many_in_a_package(is_sorted, width, graphmill, onnx_model):
    node = f"y, a, b, c = Unique <axis = 0, sorted = {is_sorted}> (x)"
    model = onnx_model(f"g (float[30000,{width}] x) => (float[] y, int64[] a, int64[] b, int64[] c) {{ {node} }}")
    inputs = {"x": np.round(random_floats(30_000, width))}
    outputs = graphmill.run(graphmill.convert(model, "out.mlpackage", "--precision", "float32"), inputs)
    for found, expected in zip(outputs.values(), onnxruntime_outputs(model, inputs).values(), strict=True):
        assert np.array_equal(found, expected)
