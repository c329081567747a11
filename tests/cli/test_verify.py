import json
import subprocess

import numpy as np
import onnx
import pytest

from harness import EXAMPLES, ROOT, onnxruntime_outputs, random_floats, write_onnx

DIGITS = EXAMPLES / "digits.onnx"
CHAIN = "g (float[n,4] x) => (float[n,4] y) {{ a = Tanh(x) b = {}(a) y = Neg(b) }}"


def findings(graphmill, *words, status=0):
    graphmill(*words, "--report", "report.json", status=status)
    report = json.loads((graphmill.folder / "report.json").read_text())
    return report.get("verification", report)


def verified(graphmill, model, *flags):
    return findings(graphmill, "convert", model, "-o", "m.mlpackage", "--verify", *flags)


def test_the_error_and_psnr_are_those_of_numpy(graphmill, onnx_model, tmp_path):
    model = onnx_model("g (float[100] x) => (float[100] y) { y = Relu(x) }")
    x = random_floats(100)
    np.savez(tmp_path / "data.npz", x=x)
    [output] = verified(graphmill, model, "--data", "data.npz")["outputs"]
    error = np.maximum(x.astype(np.float16), 0).astype(float) - np.maximum(x, 0)
    assert output["verdict"] == "same"
    assert output["largest_error"] == pytest.approx(np.abs(error).max())
    assert output["psnr"] == pytest.approx(10 * np.log10(x.max() ** 2 / np.mean(error**2)))


def test_a_difference_names_the_first_node_that_departs(graphmill, tmp_path):
    source, other = (write_onnx(tmp_path / f"{op}.onnx", CHAIN.format(op)) for op in ("Sin", "Cos"))
    result = findings(graphmill, "verify", source, graphmill.convert(other, "m.mlpackage"), status=3)
    assert not result["passed"]
    assert (result["first_departure"]["type"], result["first_departure"]["value"]) == ("Sin", "b")
    graphmill("verify", source, "m.mlpackage", "--atol", "2")


def test_a_difference_leaves_the_output_alone(graphmill, onnx_model, tmp_path):
    model = onnx_model(CHAIN.format("Sin"))
    package = graphmill.convert(model, "m.mlpackage", "--precision", "float32")
    before = {path: path.read_bytes() for path in package.rglob("*") if path.is_file()}
    result = findings(graphmill, "convert", model, "-o", package, "--verify", "--rtol", "0", "--atol", "0", status=3)
    assert result["pass"] == "add_fp16_cast"
    assert {path: path.read_bytes() for path in package.rglob("*") if path.is_file()} == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.mlpackage", "model.onnx", "report.json"]


def test_a_fault_at_one_size_only_is_found(graphmill, tmp_path):
    text = "g (float[n,4] x) => (float[n,4] y) {{ y = {} }}"
    source = write_onnx(tmp_path / "a.onnx", text.format("Identity(x)"))
    other = write_onnx(tmp_path / "b.onnx", text.format("CumSum(x, axis)"), axis=np.int64(0))
    graphmill("verify", source, other, "--dim", "n=1")
    graphmill("verify", source, other, status=3)


def test_expected_outputs_are_the_reference(graphmill, tmp_path):
    inputs = {"image": np.load(EXAMPLES / "digits.npz")["image"]}
    [right] = onnxruntime_outputs(DIGITS, inputs).values()
    (tmp_path / "data").mkdir()
    onnx.save_tensor(onnx.numpy_helper.from_array(inputs["image"]), tmp_path / "data/input_0.pb")
    onnx.save_tensor(onnx.numpy_helper.from_array(right), tmp_path / "data/output_0.pb")
    assert verified(graphmill, DIGITS, "--data", "data")["reference"] == "the expected outputs"
    np.savez(tmp_path / "wrong.npz", **inputs, probabilities=right[::-1])
    assert "the source itself" in graphmill("verify", DIGITS, "m.mlpackage", "--data", "wrong.npz", status=3).stderr
    inner = onnx.load(DIGITS).graph.node[0].output[0]
    assert verified(graphmill, DIGITS, "--data", "data", "--output", inner)["reference"] == "the source"
    assert "--output" in graphmill("verify", DIGITS, "m.mlpackage", status=3).stderr
    graphmill("verify", DIGITS, "m.mlpackage", "--output", inner)


def test_core_mls_changes_to_the_interface_are_undone(graphmill, onnx_model):
    model = onnx_model("""g (int64 "a.b", bool[3] flags, double[3] "1") => (int64 "s/0", bool[3] t, double[3] u) {
        "s/0" = Neg("a.b") t = Not(flags) u = Neg("1") }""")
    assert [output["verdict"] for output in verified(graphmill, model)["outputs"]] == ["same"] * 3
    graphmill("verify", model, "m.mlpackage")


def test_random_ops_draw_the_same_numbers(graphmill, tmp_path):
    text = "g (float[50] x) => (float[50] y) {{ noise = RandomNormalLike<scale={}>(x) y = Add(x, noise) }}"
    source, other = (write_onnx(tmp_path / f"{scale}.onnx", text.format(scale)) for scale in ("1.0", "2.0"))
    assert "random" in verified(graphmill, source)["notes"][0]
    graphmill("verify", other, "m.mlpackage", status=3)


def test_compressed_weights_are_close(graphmill, onnx_model):
    model = onnx_model("g (float[2,64] x) => (float[2,64] y) { y = MatMul(x, w) }", w=random_floats(64, 64))
    flags = ["--compress", "int8", "--precision", "float32"]
    [output] = verified(graphmill, model, *flags)["outputs"]
    assert output["verdict"] == "close"
    assert 40 < output["psnr"] < 65
    strict = findings(graphmill, "convert", model, "-o", "m.mlpackage", "--verify", *flags, "--atol", "1e-4", status=3)
    assert strict["pass"] == "linear_quantize_weights"


def test_the_source_is_the_model_after_its_rules(graphmill, onnx_model, tmp_path):
    rule = {"name": "swap", "match": {"op": "sin"}, "replace": {"op": "cos"}}
    (tmp_path / "rules.json").write_text(json.dumps({"extends": "default", "rules": [rule]}))
    assert "rules" in verified(graphmill, onnx_model(CHAIN.format("Sin")), "--pipeline", "rules.json")["reference"]


def test_code_is_not_claimed_to_have_run(graphmill):
    assert "were not run" in graphmill("convert", DIGITS, "--to", "pytorch", "-o", "code", "--verify").stdout


def test_data_of_a_size_that_the_package_lacks_is_wrong_usage(graphmill):
    package = graphmill.convert(DIGITS, "m.mlpackage", "--dim", "batch=1..4")
    assert "does not allow" in graphmill("verify", DIGITS, package, "--data", EXAMPLES / "digits.npz", status=2).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--rtol", "0.1"], "needs --verify"),
        (["--verify", "--atol=-1"], "cannot be -1"),
        (["--image", "imag"], '"image"'),
        (["--image", "image=RGB"], "3 channels"),
        (["--image", "image", "--dim", "batch=2"], "one image at a time"),
        (["--image", "image", "--image-std", "0"], "cannot be 0"),
        (["--image", "image", "--image-mean", "0,5"], "expected one number"),
        (["--image-scale", "2"], "needs --image"),
        (["--labels", ROOT / "LICENSE"], "one score for each"),
        (["--labels", "missing.txt"], "missing.txt"),
        (["--rename", "image=a b"], "a_b"),
        (["--rename", "image=probabilities"], "two inputs or outputs"),
    ],
)
def test_wrong_flags_are_explained(graphmill, flags, message):
    assert message in graphmill("convert", DIGITS, "-o", "m.mlpackage", *flags, status=2).stderr


def test_the_workflow_for_macos_is_valid():
    subprocess.run(["actionlint", ROOT / ".github/workflows/apple-runtime.yml"], check=True)
