"""The summary, the report and `inspect` describe what was really written, and briefly."""

import json

import numpy as np

from harness import EXAMPLES

DIGITS = EXAMPLES / "digits.onnx"


def convert(graphmill, *words):
    done = graphmill("convert", *words, "-o", "m.mlpackage", "--report", "report.json")
    return done, json.loads((graphmill.folder / "report.json").read_text())


def named_types(described):
    return [(port["name"], port["type"]) for port in described["inputs"] + described["outputs"]]


def test_names_types_and_bytes_are_those_of_the_package(graphmill, onnx_model):
    table = np.arange(100_000, dtype=np.int64)
    model = onnx_model('g (int64[3] "in/0") => (int64[3] y) { y = Gather(table, "in/0") }', table=table)
    done, report = convert(graphmill, model)
    assert named_types(report) == [("in_0", "int32[3]"), ("y", "int32[3]")]
    assert "in_0: int32[3]" in done.stdout
    assert 4 * table.size <= report["weight_bytes_after"] < 4.01 * table.size


def test_an_image_classifier_shows_as_one(graphmill):
    _, report = convert(graphmill, DIGITS, "--image", "image", "--labels", EXAMPLES / "digits.labels.txt")
    expected = [
        ("image", "grey image, 8 x 8"),
        ("classLabel", "string"),
        ("classLabel_probs", "dictionary of 10 scores"),
    ]
    assert named_types(report) == expected
    assert named_types(json.loads(graphmill("inspect", "m.mlpackage", "--json").stdout)) == expected
    assert "seven" not in graphmill("inspect", "m.mlpackage").stdout


def test_ranges_show(graphmill):
    done, report = convert(graphmill, DIGITS, "--dim", "batch=2..16")
    assert report["functions"][0]["dims"] == {"batch": {"min": 2, "max": 16, "default": 2}}
    assert "batch: 2..16" in done.stdout
    assert "image_dim0: 2..16" in graphmill("inspect", "m.mlpackage").stdout


def test_a_model_of_many_ports_has_a_short_summary_and_a_full_report(graphmill, onnx_model):
    numbers = range(60)
    inputs, outputs = (", ".join(f'float[2] "{kind}.{i}"' for i in numbers) for kind in ("past", "present"))
    nodes = " ".join(f'"present.{i}" = Relu("past.{i}")' for i in numbers)
    done, report = convert(graphmill, onnx_model(f"g ({inputs}) => ({outputs}) {{ {nodes} }}"), "--verify")
    assert len((done.stdout + done.stderr).splitlines()) <= 20
    assert len(named_types(report)) == 120 and len(report["verification"]["outputs"]) == 60


def test_a_wrong_shape_is_told_from_nan(graphmill, onnx_model, tmp_path):
    source = onnx_model("g (float[2] x) => (float[?] y) { y = Abs(x) }").rename(tmp_path / "source.onnx")
    for body, word in (("y = Concat<axis=0>(x, x)", "wrong shape"), ("z = Sub(x, x) y = Div(z, z)", "NaN or inf")):
        other = onnx_model(f"g (float[2] x) => (float[?] y) {{ {body} }}")
        assert word in graphmill("verify", source, other, status=3).stdout


def test_a_flag_that_is_overridden_says_so(graphmill):
    done, _ = convert(graphmill, DIGITS, "--compress", "int4", "--compress", "int8", "--precision", "fp16")
    assert '"int4" is ignored and "int8" counts' in done.stderr
