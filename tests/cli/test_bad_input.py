"""Small inputs that ask for something absurd. Each ends at once, in a result or in an error that names the cause."""

import json

import pytest

from harness import EXAMPLES

REFUSED = {
    "window": (
        "g (float[1, 1, 3000000] x) => (y) { y = MaxPool<kernel_shape=[1000000], dilations=[2]>(x) }",
        "too large to spell out",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_model_is_refused(graphmill, onnx_model, name):
    text, cause = REFUSED[name]
    assert cause in graphmill("convert", onnx_model(text), status=1).stderr


def test_a_pattern_of_optional_ops_does_not_double_with_each(graphmill, tmp_path):
    rule = {"match": {"pattern": "relu(" + "neg?(" * 60 + "x" + ")" * 61}, "replace": {"op": "silu"}}
    (tmp_path / "rules.json").write_text(json.dumps({"rules": [rule]}))
    text = graphmill.convert(EXAMPLES / "digits.onnx", "out.mil", "--pipeline", "rules.json").read_text()
    assert "silu(" in text
    assert "relu(" not in text
