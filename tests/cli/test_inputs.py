"""What the file says of its inputs is a hint, which flags and data can overrule."""

import json

import numpy as np
import pytest

from harness import random_floats

SHARED_NAME = "g (float[n] a, float[n] b) => (float[?] y) { y = Concat<axis=0>(a, b) }"


def shapes(graphmill, model, *flags):
    return [port["shape"] for port in json.loads(graphmill("inspect", model, "--json", *flags).stdout)["inputs"]]


def test_one_name_on_two_axes_of_an_input_does_not_make_them_equal(graphmill, onnx_model):
    model = onnx_model("g (float[any,any] x) => (int64[2] y) { t = Transpose(x) y = Shape(t) }")
    converted = graphmill.convert(model, "out.onnx", "--dim", "any=1..9")
    assert graphmill.run(converted, {"x": random_floats(2, 5)})["y"].tolist() == [5, 2]
    assert shapes(graphmill, model, "--dim", "any=4") == [[4, 4]]
    assert shapes(graphmill, model, "--input", "x=2,5") == [[2, 5]]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--input b=3", [[3], [3]]),
        ("--input a=2 --input b=3", [[2], [3]]),
        ("--dim n=2 --input b=3", [[2], [3]]),
        ("--input a=1..4 --input b=1..4", [["n"], ["b_dim0"]]),
        ("--input a=2|4 --input b=2|4", [["n"], ["n"]]),
    ],
)
def test_input_parts_axes_of_one_name(graphmill, onnx_model, flags, expected):
    assert shapes(graphmill, onnx_model(SHARED_NAME), *flags.split()) == expected


def test_our_own_formats_mean_their_names(graphmill, onnx_model):
    text = graphmill.convert(onnx_model(SHARED_NAME), "m.mil")
    assert "different sizes" in graphmill("inspect", text, "--input", "a=2", "--input", "b=3", status=2).stderr


def test_an_input_with_a_default_stays_if_a_flag_or_the_data_names_it(graphmill, onnx_model):
    model = onnx_model("g (float[2] x, float[1] gain) => (float[2] y) { y = Mul(x, gain) }", gain=np.float32([2]))
    x = np.float32([1, 3])
    assert graphmill.run(model, {"x": x})["y"].tolist() == [2, 6]
    assert graphmill.run(model, {"x": x, "gain": np.float32([5])})["y"].tolist() == [5, 15]
    assert "to keep it, give --input gain=1" in graphmill("convert", model, "-o", "frozen.mil").stderr
    for flags in (["--input", "gain=1"], ["--verify", "--data", "inputs.npz"]):
        assert shapes(graphmill, graphmill.convert(model, "kept.mil", *flags)) == [[2], [1]]


def test_verification_keeps_to_a_promised_range(graphmill, onnx_model, tmp_path):
    model = onnx_model("g (float[64] x) => (float[64] y) { y = Log(x) }")
    assert "NaN" not in graphmill("convert", model, "--range", "x=0.5..2", "--verify").stdout
    np.savez(tmp_path / "wide.npz", x=np.full(64, 3, np.float32))
    done = graphmill("convert", model, "--range", "x=0.5..2", "--verify", "--data", "wide.npz", status=2)
    assert "outside its --range" in done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--range c=0..1", 'unknown input "c"'),
        ("--range a=1..0", "the range is empty"),
        ("--range a", "expected NAME=LOW..HIGH"),
        ("--dim n=1..8@9", "not among the sizes"),
        ("--target iOS19", "come iOS26"),
        ("--to program -o old.mlmodel", "ends in .mlpackage"),
    ],
)
def test_a_wrong_flag_is_explained(graphmill, onnx_model, flags, message):
    assert message in graphmill("convert", onnx_model(SHARED_NAME), *flags.split(), status=2).stderr


def test_a_picture_is_not_taken_for_a_damaged_archive(graphmill, onnx_model, tmp_path):
    (tmp_path / "cat.jpg").write_bytes(b"\xff\xd8\xff\xe0" + bytes(64))
    assert "this is a picture" in graphmill("run", onnx_model(SHARED_NAME), "--inputs", "cat.jpg", status=1).stderr
