"""Files that the first release wrote or took still mean the same. tests/data/released/README.md describes them."""

import json
import re
import shutil

import jsonschema
import numpy as np
import onnx
import pytest

from harness import ROOT, assert_close, onnxruntime_outputs, random_floats, write_onnx

RELEASED = ROOT / "tests/data/released"
LABELS = ["cat", "chèvre", 'sea "lion"']
PIXELS = np.random.default_rng(0).integers(0, 256, (1, 3, 4, 4)).astype(np.float32)
NORMALISED = ((PIXELS.transpose(0, 2, 3, 1) / 255 - [0.4, 0.5, 0.6]) / [0.2, 0.25, 0.5]).astype(np.float32)
FLOWS = [
    {"x": random_floats(1, 8), "extra": np.float32([1, 2, -1]), "trips": np.array(1)},
    {"x": random_floats(4, 8), "extra": np.float32([-1, -2]), "trips": np.array(3)},
]
X = 2 * random_floats(5, 3)


def assert_flows(predict, feeds=FLOWS):
    for feed in feeds:
        assert_close(predict(feed), onnxruntime_outputs(RELEASED / "flow.onnx", feed))


def for_core_ml(feed):
    return feed | {"trips": feed["trips"].astype(np.int32).reshape(1)}


def assert_is_the_classifier(judge, package):
    from coremltools.proto import Model_pb2

    model = judge.load(package)
    assert [(port.name, port.kind, port.colour_space) for port in model.inputs] == [("photo", "image", "BGR")]
    scores = onnxruntime_outputs(RELEASED / "photo.onnx", {"x": NORMALISED})["scores"][0]
    results = model.predict({"photo": PIXELS})
    assert results["animal"] == LABELS[scores.argmax()]
    assert results["classLabel_probs"] == pytest.approx(dict(zip(LABELS, scores)), abs=5e-3)

    spec = Model_pb2.Model.FromString((package / "Data/com.apple.CoreML/model.mlmodel").read_bytes())
    metadata = spec.description.metadata
    assert (metadata.author, metadata.license, metadata.versionString) == ("Équipe", "MIT", "1.2")
    assert (metadata.shortDescription, metadata.userDefined["task"]) == ("Tells animals apart", "demo")


def edited_by_the_rules(x):
    """custom.onnx after team.pipeline.json."""
    a = (x + np.float32([1, -2, 0.5])) * 0.5
    b = np.where(a > 0, a, 0.5 * np.expm1(a))
    c = np.where(b > 0, b, 0.75 * b)
    return {"y": np.maximum(np.cos(np.sin(c / (1 + np.exp(-c)) + 1) ** 2), 0)}


def assert_keeps_the_custom_op(path):
    source, written = (onnx.load(each).graph.node[0] for each in (RELEASED / "custom.onnx", path))
    assert (written.domain, written.op_type) == ("com.example", "ScaledSum")
    assert {a.name: a for a in written.attribute} == {a.name: a for a in source.attribute}


@pytest.mark.parametrize("name", ["flow.json", "flow.mil"])
def test_control_flow_sizes_and_stored_weights(graphmill, judge, name):
    assert_flows(lambda feed: graphmill.run(RELEASED / name, feed))
    back = graphmill.convert(RELEASED / name, "back.onnx")
    assert_flows(lambda feed: onnxruntime_outputs(back, feed))
    package = judge.load(graphmill.convert(RELEASED / name, "out.mlpackage", "--precision", "float32"))
    assert [port.ranges for port in package.inputs[:2]] == [((1, 4), (8, 8)), ((2, 3),)]
    assert_flows(lambda feed: package.predict(for_core_ml(feed)))


def test_a_package_with_control_flow(graphmill, judge):
    assert_flows(lambda feed: graphmill.run(RELEASED / "flow.mlpackage", for_core_ml(feed)))
    flags = ["--precision", "float32", "--target", "iOS18"]
    again = judge.load(graphmill.convert(RELEASED / "flow.mlpackage", "again.mlpackage", *flags))
    assert_flows(lambda feed: again.predict(for_core_ml(feed)))


@pytest.mark.parametrize("name", ["photo.mlpackage", "photo.json", "photo.mil"])
def test_an_image_and_labels_reach_a_package(graphmill, judge, name):
    expected = onnxruntime_outputs(RELEASED / "photo.onnx", {"x": NORMALISED})
    assert_close(graphmill.run(RELEASED / name, {"photo": PIXELS}), expected, 5e-3)
    package = graphmill.convert(RELEASED / name, "out.mlpackage")
    assert_is_the_classifier(judge, package)
    for model in (RELEASED / name, package):  # the metadata says which pixels stand for the source's input
        graphmill("verify", RELEASED / "photo.onnx", model)


@pytest.mark.parametrize("name", ["custom.json", "custom.mil"])
def test_an_op_without_a_definition(graphmill, name):
    assert "ScaledSum" in graphmill("convert", RELEASED / name, "-o", "out.onnx", status=1).stderr
    assert_keeps_the_custom_op(graphmill.convert(RELEASED / name, "kept.onnx", "--keep-custom-ops"))
    edited = graphmill.convert(RELEASED / name, "edited.onnx", "--pipeline", RELEASED / "team.pipeline.json")
    assert_close(onnxruntime_outputs(edited, {"x": X}), edited_by_the_rules(X))


@pytest.mark.parametrize("name", ["team.pipeline.json", "printed.pipeline.json"])
def test_a_pipeline_file_runs_its_rules_and_passes(graphmill, judge, name):
    flags = ["--pipeline", RELEASED / name, "--precision", "float32", "--report", "report.json"]
    package = graphmill.convert(RELEASED / "custom.onnx", "out.mlpackage", *flags)
    assert_close(judge.predict(package, {"x": X}), edited_by_the_rules(X))
    assert "silu" not in judge.load(package).op_counts
    passes = json.loads((graphmill.folder / "report.json").read_text())["passes"]
    ran = [entry["group"] or entry["pass"] for entry in passes]
    main = ["fuse_clip", "const_elimination", "fuse_pad_conv", "remove_redundant_ops", "dead_code_elimination"]
    assert " ".join(["dead_code_elimination", *main]) in " ".join(ran)
    assert ran[ran.index("legalise") - 1] == "const_deduplication"


def test_a_manifest_with_every_key(graphmill, judge, tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "project")
    np.savez(folder / "photo.npz", photo=PIXELS)
    np.savez(folder / "flow.npz", **FLOWS[0])
    write_onnx(folder / "wide.onnx", "g (float[999] x) => (float[999] y) { y = Add(x, w) }", w=random_floats(999))
    out = folder / "out"
    out.mkdir()
    (out / "kept.onnx").mkdir()
    (out / "kept.onnx/in the way").touch()  # only `force` replaces such a folder
    assert graphmill("batch", folder / "manifest.json").stdout == "7 jobs: 7 converted\n"

    assert_is_the_classifier(judge, out / "photo.mlpackage")
    assert judge.load(out / "photo.mlpackage").specification_version == 7
    assert json.loads((out / "photo.program.json").read_text())["verification"]["passed"]

    assert_flows(lambda feed: graphmill.run(out / "json/flow.json", feed), FLOWS[:1])
    package = judge.load(out / "program/flow.mlpackage")
    assert (package.inputs[0].ranges, package.inputs[1].shape) == (((1, 4), (8, 8)), (3,))
    assert_flows(lambda feed: package.predict(for_core_ml(feed)), FLOWS[:1])

    cut, x = onnx.load(out / "cut.onnx"), FLOWS[1]["x"]
    assert cut.opset_import[0].version == 22
    assert onnx.TensorProto.INT8 in [tensor.data_type for tensor in cut.graph.initializer]
    weights = {t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(RELEASED / "flow.onnx").graph.initializer}
    hidden = x @ weights["dense.weight"].T + weights["dense.bias"]
    assert_close(onnxruntime_outputs(out / "cut.onnx", {"x": x}), {"hidden": hidden}, 1e-2)

    assert random_floats(999).tobytes() in (out / "wide.onnx.data").read_bytes()
    assert_keeps_the_custom_op(out / "kept.onnx")
    assert_close(graphmill.run(out / "edited.mil", {"x": X}), edited_by_the_rules(X))
    ran = [entry["pass"] for entry in json.loads((out / "edited.report.json").read_text())["passes"]]
    assert "fuse_pad_conv" in ran and "fuse_clip" not in ran
    assert list((out / "custom-steps").glob("*.mil"))


@pytest.mark.parametrize("rewritten", [False, True])
def test_every_form_of_a_json_graph(graphmill, rewritten):
    sample = RELEASED / "version_1.json"
    model = graphmill.convert(sample, "again.json") if rewritten else sample
    inputs = {"x": np.array([[1, 2]], np.float32), "extra": np.ones((1, 4), np.float32), "flip": np.array(True)}
    outputs = graphmill.run(model, inputs)
    assert outputs["totals"].tolist() == [[1 + 2 - 5.5 - 11 - 16]]
    assert outputs["grown"].tolist() == [[32] * 4]
    assert outputs["edges"].tobytes() == np.array([np.nan, np.inf, -np.inf, -0.0], np.float32).tobytes()
    assert outputs["integers"].tolist() == [[2**63 - 1], [-(2**53) - 1]]


@pytest.mark.parametrize("rewritten", [False, True])
def test_every_form_of_the_text(graphmill, rewritten):
    sample = RELEASED / "version_1.mil"
    model = graphmill.convert(sample, "again.mil") if rewritten else sample
    outputs = graphmill.run(model, {"x": np.float32([[4, -3]]), "trips:0": np.int64(3)})
    assert outputs["y"].tolist() == [[12, 4]]  # 8 * -(x @ w.T + b)
    assert outputs["history"].tolist() == [0, 1, 2]
    assert outputs["extremes"].tolist() == [2**63 - 1, -(2**63)]
    np.testing.assert_array_equal(outputs["specials"], np.float16([np.nan, np.inf, -np.inf]))


@pytest.mark.parametrize(
    ("schema", "names"),
    [
        ("graph", ["version_1.json", "flow.json", "custom.json", "photo.json"]),
        ("pipeline", ["base.pipeline.json", "team.pipeline.json", "printed.pipeline.json"]),
        ("manifest", ["manifest.json"]),
    ],
)
def test_the_schemas_take_them(schema, names):
    for name in names:
        content = json.loads(re.sub(r"^//.*", "", (RELEASED / name).read_text()))
        jsonschema.validate(content, json.loads((ROOT / f"schemas/{schema}.schema.json").read_text()))
