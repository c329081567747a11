"""--state: a streaming LSTM keeps its memory in the package, and follows onnxruntime over the whole sequence."""

import numpy as np
import pytest

from harness import onnxruntime_outputs, random_floats

STREAM = """g (float[steps,batch,8] x, float[1,batch,32] h_in, float[1,batch,32] c_in, int64[1] count) =>
              (float[steps,1,batch,32] y, float[1,batch,32] h_out, float[1,batch,32] c_out, int64[1] more) {
    y, h_out, c_out = LSTM<hidden_size=32>(x, w, r, "", "", h_in, c_in)
    more = Add(count, count)
}"""
SIZES = ["--dim", "steps=2", "--dim", "batch=1"]


@pytest.fixture
def stream(onnx_model):
    return onnx_model(STREAM, w=random_floats(1, 128, 8) / 3, r=random_floats(1, 128, 32) / 3)


def test_the_pairs_become_states(graphmill, judge, stream):
    done = graphmill("convert", stream, "-o", "Stream.mlpackage", "--state", "*_in=*_out", *SIZES, "--verify")
    assert "in turn/y" in done.stdout and "warning" not in done.stderr
    model = judge.load(graphmill.folder / "Stream.mlpackage")
    assert [state.name for state in model.states] == ["h_in", "c_in"]
    assert [port.name for port in (*model.inputs, *model.outputs)] == ["x", "count", "y", "more"]

    x, zeros, count = random_floats(10, 1, 8), np.zeros((1, 1, 32), np.float32), np.array([1])
    state = model.make_state()
    actual = [model.predict({"x": part, "count": count}, state)["y"] for part in np.split(x, 5)]
    expected = onnxruntime_outputs(stream, {"x": x, "h_in": zeros, "c_in": zeros, "count": count})["y"]
    np.testing.assert_allclose(np.concatenate(actual), expected, atol=1e-2)
    graphmill("verify", stream, "Stream.mlpackage", "--state", "*_in=*_out", *SIZES)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--state", "h_in=y", *SIZES], "pair two of one type"),
        (["--state", "h_in=h_out"], "give it one with --dim"),
        (["--state", "h_in=h_out", *SIZES, "--target", "iOS17"], "convert with --target iOS18"),
        (["--state", "h_in=h_out", *SIZES, "--to", "neuralnetwork"], "convert with --to program"),
        (["--state", "count=more", *SIZES], "pass it as an input and an output"),
        (["--state", "h_inn=h_out"], '"h_in"'),
        (["--state", "*_in=*_next"], '"h_next"'),
        (["--state", "*_in=h_out"], "one * in each"),
        (["--kv-cache", 8], "use --state"),
    ],
)
def test_a_state_that_cannot_be_is_refused(graphmill, stream, flags, words):
    assert words in graphmill("convert", stream, *flags, status=2).stderr
