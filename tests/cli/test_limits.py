"""What docs/reference/limits.md states: each limit is reached, and passed."""

import json

import numpy as np
import pytest


@pytest.fixture
def mil(tmp_path):
    def write(text):
        (tmp_path / "model.mil").write_text(f"mil 1\n{text}\n")
        return "model.mil"

    return write


def ops_left(graphmill, model):
    return json.loads(graphmill("inspect", graphmill.convert(model, "out.mil"), "--json").stdout)["ops"]


@pytest.mark.parametrize(("depth", "status"), [(64, 0), (65, 1)])
def test_nested_branches(graphmill, mil, depth, status):
    text = "%y0 = relu(%x)"
    for level in range(depth):
        text = f"%y{level + 1} = cond(%c) {{\n{text}\nreturn %y{level}\n}} {{\nreturn %x\n}}"
    done = graphmill("inspect", mil(f"input %x: fp32[2]\ninput %c: bool[]\n{text}\noutput %y{depth}"), status=status)
    assert ("nested more than 64 deep" in done.stderr) == bool(status)


@pytest.mark.parametrize(("depth", "status"), [(12, 0), (13, 1), (60, 1)])
def test_nested_loops_that_grow_their_variables(graphmill, mil, depth, status):
    text = ""
    for i in range(1, depth + 1):
        body = f"{text}%grown{i} = concat(%s{i}, %s{i}, axis=0)\nreturn bool[] [true], %grown{i}"
        text = f"%y{i} = for_loop(trips=%n, %x) {{ (%i{i}, %s{i})\n{body}\n}}\n"
    done = graphmill("inspect", mil(f"input %x: fp32[2]\ninput %n: int64[]\n{text}output %y{depth}"), status=status)
    assert ("nested more than 12 deep" in done.stderr) == bool(status)


@pytest.mark.parametrize(("count", "is_folded"), [(2**18, True), (2**18 + 100, False)])
def test_folded_elements(graphmill, onnx_model, count, is_folded):
    text = "g () => (int64[?] y) { y = Range(start, end, step) }"
    model = onnx_model(text, start=np.int64(0), end=np.int64(count), step=np.int64(1))
    assert (ops_left(graphmill, model) == {}) == is_folded


@pytest.mark.parametrize(("trips", "is_folded"), [(4000, True), (6000, False)])
def test_folded_steps(graphmill, mil, trips, is_folded):
    """A trip is a step, and so is each op in it."""
    loop = f"for_loop(trips={trips}, fp32[] [0.0]) {{ (%i, %s)\n%t = add(%s, 1.0)\nreturn bool[] [true], %t\n}}"
    assert (ops_left(graphmill, mil(f"%y = {loop}\noutput %y")) == {}) == is_folded
    assert graphmill.run("out.mil", {})["y"] == trips
