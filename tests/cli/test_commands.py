import json
import re

import numpy as np
import pytest

from harness import EXAMPLES

DIGITS = EXAMPLES / "digits.onnx"


def ports(graphmill, *words):
    found = json.loads(graphmill("inspect", *words, "--json").stdout)
    return {port["name"]: port["shape"] for port in found["inputs"] + found["outputs"]}


def test_version_and_help(graphmill):
    assert re.fullmatch(r"graphmill \d+\.\d+\.\d+\n", graphmill("--version").stdout)
    assert "Examples:\n  graphmill convert" in graphmill("--help").stdout
    assert "--skip-pass" in graphmill("convert", "--help").stdout


def test_the_example_recognises_its_digits(graphmill):
    package = graphmill.convert(DIGITS, "digits.mlpackage")
    for model in (DIGITS, package):
        outputs = graphmill.run(model, dict(np.load(EXAMPLES / "digits.npz")))
        assert outputs["probabilities"].argmax(1).tolist() == list(range(10))


def test_convert_sums_up_and_reports(graphmill, tmp_path):
    done = graphmill("convert", DIGITS, "--from", "ONNX", "--to", "MLProgram", "--dim", "batch=1", "--report", "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert (tmp_path / "digits.mlpackage/Manifest.json").exists()
    assert "input   image: fp32[1, 1, 8, 8]" in done.stdout
    assert f"ops     {report['ops_before']} -> {report['ops_after']}" in done.stdout
    assert (report["from"], report["to"]) == ("onnx", "program")
    assert report["output_bytes"] == sum(
        f.stat().st_size for f in tmp_path.glob("digits.mlpackage/**/*") if f.is_file()
    )
    fused = next(record for record in report["passes"] if record["pass"] == "fuse_conv_batchnorm")
    assert fused["ops_after"] < fused["ops_before"]


def test_profile_and_dumps_follow_the_passes(graphmill, tmp_path):
    done = graphmill("convert", DIGITS, "-o", "out.mil", "--profile", "--dump-ir", "dumps", "--check-passes")
    assert re.search(r"main +fuse_conv_batchnorm +[\d.]+ +\d+ +-\d", done.stdout)
    assert "batch_norm(" in (tmp_path / "dumps/000_imported.mil").read_text()
    assert "batch_norm(" not in next(tmp_path.glob("dumps/*_fuse_conv_batchnorm.mil")).read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--to", "progam"], 'did you mean "program"?); choose from: '),
        (["--from", "caffe"], "choose from: onnx"),
        (["--from", "onnx", "--pipeline", "defualt"], 'did you mean "default"?'),
        (["--from", "onnx", "--skip-pass", "const_eliminaton"], 'did you mean "const_elimination"?'),
        (["--from", "onnx", "--pass-option", "const_elimination.skip_const_by_size=many"], "must be an integer"),
        (["--precision", "float8"], "choose from: float16, float32"),
        (["--frobnicate"], "--frobnicate"),
    ],
)
def test_wrong_usage_is_refused_before_the_model_is_opened(graphmill, words, message):
    assert message in graphmill("convert", "absent.onnx", *words, status=2).stderr


def test_a_deprecated_name_warns(graphmill):
    assert "mil_proto is deprecated; use program" in graphmill("convert", DIGITS, "--to", "mil_proto").stderr


def test_dimensions_are_fixed_by_name_or_by_input(graphmill):
    assert ports(graphmill, DIGITS) == {"image": ["batch", 1, 8, 8], "probabilities": ["batch", 10]}
    assert ports(graphmill, DIGITS, "--dim", "batch=4")["probabilities"] == [4, 10]
    assert ports(graphmill, DIGITS, "--input", "image=2,1,8,8")["probabilities"] == [2, 10]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--dim", "bacth=4"], 'did you mean "batch"?'),
        (["--dim", "batch=8..1"], "is empty"),
        (["--dim", "batch=-1"], "not a size"),
        (["--input", "image=1,1,8"], "gives 3 sizes"),
        (["--input", "image=1,3,8,8"], "axis 1 is fixed at 1"),
        (["--input", "image=2,1,8,8", "--dim", "batch=3"], "different sizes"),
        (["--output", "probabilites"], 'did you mean "probabilities"?'),
    ],
)
def test_shape_flags_that_do_not_fit(graphmill, words, message):
    assert message in graphmill("inspect", DIGITS, *words, status=2).stderr


def test_output_cuts_the_model_before_an_unknown_op(graphmill, onnx_model):
    model = onnx_model("g (float[2] x, float[2] z) => (float[2] y) { a = Neg(x) y = com.example.Odd(a, z) }")
    assert "Odd" in graphmill("convert", model, status=1).stderr
    cut = graphmill.convert(model, "cut.mil", "--output", "a")
    assert graphmill.run(cut, {"x": np.float32([1, -2])})["a"].tolist() == [-1, 2]


def test_run_names_an_input_that_is_missing_or_does_not_fit(graphmill, onnx_model, tmp_path):
    model = onnx_model("g (int32[2] a, int32[2] b) => (int32[2] y) { y = Sub(a, b) }")
    assert graphmill.run(model, {"b": np.int64([1, 1]), "a": np.int64([5, 7])})["y"].tolist() == [4, 6]
    for arrays, message in [
        ({"a": [1, 2], "c": [1, 2]}, 'no input "b"'),
        ({"a": [1, 2], "b": [0.5, 2]}, "cannot hold"),
    ]:
        np.savez(tmp_path / "bad.npz", **arrays)
        assert message in graphmill("run", model, "--inputs", "bad.npz", status=1).stderr


def test_a_seeded_op_draws_anew_on_each_trip_and_alike_in_each_run(graphmill, tmp_path):
    body = "%noise = random_uniform([4], seed=7)\nreturn bool[] [true], %noise"
    (tmp_path / "noise.mil").write_text(f"mil 1\n%y = for_loop(trips=3) {{ (%i)\n{body}\n}}\noutput %y")
    first, second = (graphmill.run("noise.mil", {})["y"] for _ in range(2))
    assert len(np.unique(first)) == first.size == 12
    assert np.array_equal(first, second)
