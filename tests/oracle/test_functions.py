"""A stateful package of two functions, written by coremltools, keeps both and one copy of its weights."""

import json

import coremltools as ct
import jsonschema
import numpy as np
import pytest
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import types

from harness import ROOT, onnxruntime_outputs, random_floats

WIDTH = 96
WEIGHT = (random_floats(WIDTH, WIDTH) / WIDTH**0.5).astype(np.float16)
ROWS = random_floats(7, WIDTH).astype(np.float16)
CALLS = [("prefill", ROWS[:4]), ("decode", ROWS[4:5]), ("decode", ROWS[5:6]), ("prefill", ROWS[3:])]


def step(x, total):
    """What either function computes, by numpy: its output, and the state that it leaves."""
    projected = x.astype(np.float32) @ WEIGHT.astype(np.float32).T
    return np.tanh(projected + total), total + projected.mean(0, keepdims=True)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder, merged = tmp_path_factory.mktemp("functions"), ct.utils.MultiFunctionDescriptor()
    for name, rows in (("prefill", 4), ("decode", 1)):
        specs = [mb.TensorSpec((rows, WIDTH), types.fp16), mb.StateTensorSpec((1, WIDTH), types.fp16)]

        @mb.program(specs, opset_version=ct.target.iOS18)
        def program(x, total):
            projected, before = mb.linear(x=x, weight=WEIGHT), mb.read_state(input=total)
            y = mb.tanh(x=mb.add(x=projected, y=before), name="y")
            mean = mb.reduce_mean(x=projected, axes=[0], keep_dims=True)
            mb.coreml_update_state(state=total, value=mb.add(x=before, y=mean))
            return y

        model = ct.convert(program, minimum_deployment_target=ct.target.iOS18, skip_model_load=True)
        model.save(str(folder / f"{name}.mlpackage"))
        merged.add_function(str(folder / f"{name}.mlpackage"), "main", name)
    merged.default_function_name = "decode"
    ct.utils.save_multifunction(merged, str(folder / "both.mlpackage"))
    return folder / "both.mlpackage"


def assert_calls_share_the_state(judge, package, tolerance=1e-2):
    model = judge.load(package)
    assert list(model.functions) == ["decode", "prefill"]
    state, total = model.make_state(), np.zeros((1, WIDTH), np.float32)
    for name, x in CALLS:
        expected, total = step(x, total)
        outputs = model.function(name).predict({"x": x}, state)
        assert list(outputs) == ["y"]
        np.testing.assert_allclose(outputs["y"], expected, atol=tolerance)
        np.testing.assert_allclose(state["total"], total, atol=tolerance)


def copies_of_the_weight(file):
    return file.stat().st_size / WEIGHT.nbytes


def test_a_package_keeps_its_functions_its_state_and_one_copy_of_its_weights(graphmill, judge, package, tmp_path):
    assert_calls_share_the_state(judge, package)
    again = graphmill.convert(package, "again.mlpackage", "--verify", "--check-passes", "--report", "report.json")
    assert_calls_share_the_state(judge, again)
    assert 1 < copies_of_the_weight(again / "Data/com.apple.CoreML/weights/weight.bin") < 1.1

    report = json.loads((tmp_path / "report.json").read_text())
    assert [(f["name"], f["states"]) for f in report["functions"]] == [
        (name, {"total": "total_next"}) for name in ("decode", "prefill")
    ]
    assert WEIGHT.nbytes <= report["weight_bytes_after"] < 1.1 * WEIGHT.nbytes
    assert {"decode/y", "prefill/y", "prefill/total_next"} < {o["name"] for o in report["verification"]["outputs"]}


def test_compressed_weights_are_shared_too(graphmill, judge, package):
    small = graphmill.convert(package, "small.mlpackage", "--compress", "int8")
    assert_calls_share_the_state(judge, small, 5e-2)
    assert 0.5 < copies_of_the_weight(small / "Data/com.apple.CoreML/weights/weight.bin") < 0.6


@pytest.mark.parametrize("ending", ["json", "mil"])
def test_our_own_formats_carry_all_of_it(graphmill, judge, package, tmp_path, ending):
    stored = graphmill.convert(package, f"both.{ending}", "--verify")
    assert 1 < copies_of_the_weight(tmp_path / f"both.{ending}.safetensors") < 1.1
    if ending == "json":
        schema = json.loads((ROOT / "schemas/graph.schema.json").read_text())
        graph = json.loads(stored.read_text())
        jsonschema.validate(graph, schema)
        stored.write_text(json.dumps(graph | {"functions": dict(reversed(graph["functions"].items()))}))
    assert_calls_share_the_state(judge, graphmill.convert(stored, "again.mlpackage"))
    graphmill("verify", package, stored)


def test_run_and_inspect_take_a_function(graphmill, package):
    total = random_floats(1, WIDTH).astype(np.float16)
    for flags, x in (([], ROWS[:1]), (["--function", "prefill"], ROWS[:4])):
        results = graphmill.run(package, {"x": x, "total": total}, *flags)
        for actual, expected in zip((results["y"], results["total_next"]), step(x, total)):
            np.testing.assert_allclose(actual, expected, atol=1e-2)

    whole = json.loads(graphmill("inspect", package, "--json").stdout)
    assert [function["inputs"][0]["shape"] for function in whole["functions"]] == [[1, WIDTH], [4, WIDTH]]
    one = json.loads(graphmill("inspect", package, "--json", "--function", "prefill").stdout)
    assert [(port["shape"], port["kind"]) for port in one["inputs"]] == [([4, WIDTH], "array"), ([1, WIDTH], "state")]
    assert 'did you mean "prefill"' in graphmill("inspect", package, "--function", "prefil", status=2).stderr


def test_a_format_without_them_gets_one_function_whose_state_is_an_input_and_an_output(graphmill, judge, package):
    done = graphmill("convert", package, "-o", "old.mlpackage", "--target", "iOS17", "--verify")
    assert 'only "decode" is written' in done.stderr and "convert with --target iOS18" in done.stderr
    assert [port.name for port in judge.load(graphmill.folder / "old.mlpackage").outputs] == ["y", "total_next"]

    onnx = graphmill.convert(package, "prefill.onnx", "--function", "prefill", "--verify")
    total = np.ones((1, WIDTH), np.float16)
    results = onnxruntime_outputs(onnx, {"x": ROWS[:4], "total": total})
    np.testing.assert_allclose(results["total_next"], step(ROWS[:4], total)[1], atol=1e-2)
    assert list(judge.load(graphmill.convert(onnx, "back.mlpackage")).make_state()) == ["total"]


TWO_VIEWS = (ROOT / "tests/data/functions.mil").read_text()


def test_the_flags_for_apps_apply_to_the_functions_that_have_their_ports(graphmill, judge, tmp_path):
    (tmp_path / "views.mil").write_text(TWO_VIEWS)
    (tmp_path / "labels.txt").write_text("red\ngreen\nblue\n")
    flags = "--image photo --labels labels.txt --labels-for scores --rename keep=factor --rename seen=memory --verify"
    first = graphmill.convert("views.mil", "views.mlpackage", *flags.split())
    for ending in ("json", "mil"):
        model = judge.load(graphmill.convert(graphmill.convert(first, f"back.{ending}"), "again.mlpackage"))
        state, photo = model.make_state(), np.tile(np.float32([1, 8, 2]).reshape(1, 3, 1, 1), (1, 1, 2, 2))
        assert model.inputs[0].colour_space == "RGB"
        assert model.predict({"photo": photo}, state)["classLabel"] == "green"
        assert model.function("reset").predict({"factor": [0.5]}, state)["before"].tolist() == [[1, 8, 2]]
        assert state["memory"].tolist() == [[0.5, 4, 1]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("state seen = sum", "state seen = scores", 'it is fp16[1, 3], and cannot take the output "scores"'),
        ("state seen = sum", "state gone = sum", '"gone" is marked as a state, but is not an input'),
        ("state seen = rest", "state seen = rest state seen = before", "has another role too"),
        ("%keep: fp16[1]\n  input %seen: fp16[1, 3]", "%keep: fp16[1]\n  input %seen: fp16[3]", "in another function"),
        ("function reset", "function small", 'the function "small" is defined twice'),
        ("state seen = sum", 'image photo(colors="RGB")', 'did you mean "colours"'),
    ],
)
def test_ports_that_do_not_fit_are_refused(graphmill, tmp_path, old, new, message):
    (tmp_path / "bad.mil").write_text(TWO_VIEWS.replace(old, new))
    assert message in graphmill("inspect", "bad.mil", status=1).stderr
