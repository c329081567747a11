"""Small inputs that ask for something absurd. Each ends at once, in a result or in an error that names the cause."""

import json

import numpy as np
import pytest

from harness import EXAMPLES

REFUSED = {
    "window": ("float[1, 1, 3000000] x", "MaxPool<kernel_shape=[1000000], dilations=[2]>(x)", "too large to spell out"),
    "input": (f"float[2, {2**63 - 1}, n] x", "Relu(x)", 'input "x": the shape'),
    "scale": (f"float[1, 1, {2**50}] x", "Resize(x, , scales)", "too large for a size"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_model_is_refused(graphmill, onnx_model, name):
    inputs, node, cause = REFUSED[name]
    model = onnx_model(f"g ({inputs}) => (y) {{ y = {node} }}", scales=np.float32([1, 1, 1e9]))
    assert cause in graphmill("convert", model, status=1).stderr


@pytest.mark.parametrize("index", [-6, -(2**40)])
@pytest.mark.parametrize("node", ["Gather(x, i)", "ScatterElements(x, i, u)", "ScatterND(x, i, s)"])
def test_a_constant_index_before_the_start_does_not_come_round_again(graphmill, onnx_model, node, index):
    constants = {"i": np.int64([index]), "u": np.float32([1]), "s": np.float32(1)}
    model = onnx_model(f"g (float[5] x) => (y) {{ y = {node} }}", **constants)
    assert f"the index {index} is out of range" in graphmill("convert", model, status=1).stderr


@pytest.mark.parametrize("backend", ["program", "pytorch"])
@pytest.mark.parametrize("node", ["ConstantOfShape(sizes)", "Reshape(x, sizes)"])
def test_a_long_shape_is_not_spelled_out(graphmill, onnx_model, node, backend):
    model = onnx_model(f"g (float[2] x, int64[{2**30}] sizes) => (float[1, 2] y) {{ y = {node} }}")
    assert str(2**30) in graphmill("convert", model, "--to", backend, status=1).stderr


def test_a_pattern_of_optional_ops_does_not_double_with_each(graphmill, tmp_path):
    rule = {"match": {"pattern": "relu(" + "neg?(" * 60 + "x" + ")" * 61}, "replace": {"op": "silu"}}
    (tmp_path / "rules.json").write_text(json.dumps({"rules": [rule]}))
    text = graphmill.convert(EXAMPLES / "digits.onnx", "out.mil", "--pipeline", "rules.json").read_text()
    assert "silu(" in text
    assert "relu(" not in text
