"""Ranks and branches that depend on sizes. onnxruntime gives the expected values."""

import numpy as np
import pytest

from harness import assert_close, onnxruntime_outputs, random_floats

WEIGHTS = {"w": random_floats(4, 2), "rows": np.array([-1, 2]), "one": np.array([1]), "zero": np.array([0])}
SQUEEZE_FIRST = """
    count = Shape <end = 1> (x)  single = Equal(count, one)
    s = If(single) <then_branch = t () => (float[] a) { a = Squeeze(x, zero) },
                    else_branch = e () => (float[] b) { b = Identity(x) }>"""

# name: (the shape of x, the nodes, the shapes to try)
JOINS = {
    "squeeze": ("n,1,4", "s = Squeeze(x)  m = MatMul(s, w)  y = Reshape(m, rows)", [(1, 1, 4), (3, 1, 4)]),
    "branch": ("n,4", SQUEEZE_FIRST + " m = MatMul(s, w)  y = Reshape(m, rows)", [(1, 4), (3, 4)]),
    "scalar": ("n,1", "s = Squeeze(x)  r = Relu(s)  m = Mul(w, r)  y = Reshape(m, rows)", [(1, 1), (2, 1)]),
    "two_axes": (
        "n,m,4",
        "s = Squeeze(x)  p = Softmax <axis = 0> (s)  y = Reshape(p, rows)",
        [(1, 1, 4), (1, 3, 4), (2, 1, 4), (2, 3, 4)],
    ),
    "two_forks_on_one_size": (
        "n,4",
        "s = Squeeze(x)  r = Relu(x)  t = Squeeze(r)  p = Concat <axis = 0> (s, t)  y = Reshape(p, rows)",
        [(1, 4), (3, 4)],
    ),
    "constant_on_the_way": (
        "n,4",
        "s = Squeeze(x)  c = Constant <value_ints = [0]> ()  r = Reshape(s, rows)  y = ReduceSum(r, c)",
        [(1, 4), (3, 4)],
    ),
    "rank_is_read": (
        "n,4",
        "s = Squeeze(x)  z = Shape(s)  f = Reshape(s, rows)  b = Reshape(f, z)  p = Softmax <axis = 0> (b)"
        " y = Reshape(p, rows)",
        [(1, 4), (3, 4)],
    ),
}


@pytest.mark.parametrize("name", JOINS)
def test_both_ranks_are_kept(name, graphmill, onnx_model, judge):
    shape, nodes, trials = JOINS[name]
    model = onnx_model(f"g (float[{shape}] x) => (float[?,2] y) {{ {nodes} }}", **WEIGHTS)
    package = judge.load(graphmill.convert(model, "out.mlpackage", "--precision", "float32"))
    slim = graphmill.convert(model, "out.onnx")
    for sizes in trials:
        inputs = {"x": random_floats(*sizes)}
        expected = onnxruntime_outputs(model, inputs)
        assert_close(package.predict(inputs), expected)
        assert_close(onnxruntime_outputs(slim, inputs), expected)


def test_a_rank_at_which_the_model_fails_is_ruled_out(graphmill, onnx_model):
    model = onnx_model("g (float[n,1,4] x) => (float[?,2] y) { s = Squeeze(x)  y = Gemm(s, w) }", **WEIGHTS)
    assert "the one rank at which the model runs" in graphmill("convert", model, "-o", "out.mlpackage").stderr
    inputs = {"x": random_floats(3, 1, 4)}
    assert_close(graphmill.run(model, inputs), onnxruntime_outputs(model, inputs))


def branches(other):
    return f"""g (float[1,n] x, bool c, int64 trips) => (float[1,2] y) {{
        y = If(c) <then_branch = t () => (float[1,2] a) {{ a = MatMul(x, w) }},
                   else_branch = e () => (float[1,2] b) {{ {other} }}> }}"""


def test_a_branch_that_cannot_run_is_left_out_with_a_warning(graphmill, onnx_model):
    model = onnx_model(branches("b = MatMul(x, v)"), v=random_floats(3, 2), **WEIGHTS)
    for size, taken in [(4, "then_branch"), (3, "else_branch")]:
        assert f"always takes its {taken}" in graphmill("convert", model, "-o", "out.onnx", f"--dim=n={size}").stderr
        inputs = {"x": random_floats(1, size), "c": np.array(size == 4), "trips": np.array(0)}
        assert_close(graphmill.run("out.onnx", inputs), onnxruntime_outputs(model, inputs))
    graphmill("convert", model, "-o", "out.onnx", "--dim=n=5", status=1)


@pytest.mark.parametrize(
    "other",
    [
        'm = MatMul(x, w)  b = Pad <mode = "unheard_of"> (m, rows)',
        "m = MatMul(x, w)  b = Loop(trips, c, m) <body = l (int64 i, bool go, float[] u) => (bool on, float[] z) {"
        " on = Identity(go)  z = MatMul(u, w) }>",
    ],
    ids=["unsupported", "in a loop that may have no trips"],
)
def test_a_branch_that_is_not_sure_to_fail_is_never_left_out(other, graphmill, onnx_model):
    graphmill("convert", onnx_model(branches(other), **WEIGHTS), "-o", "out.onnx", "--dim=n=4", status=1)


def test_the_advice_for_a_rank_that_stays_open_works(graphmill, onnx_model):
    model = onnx_model("g (float[n,4] x) => (float[] y) { s = Squeeze(x)  y = Relu(s) }")
    assert "--input" in graphmill("convert", model, "-o", "out.mlpackage", status=1).stderr
    graphmill.convert(model, "out.mlpackage", "--input", "x=2,4")
