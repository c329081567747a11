import json
import re

import jsonschema
import numpy as np
import pytest
import safetensors.numpy

from harness import EXAMPLES, ROOT, assert_close, onnxruntime_outputs

SCHEMA = json.loads((ROOT / "schemas/graph.schema.json").read_text())
VERSION_1 = ROOT / "tests/data/released/version_1.json"
X = {"name": "x", "dtype": "fp32", "shape": [2]}


@pytest.fixture
def graph(tmp_path):
    def write(*ops, **keys):
        content = {"graphmill": 1, "inputs": [X], "ops": ops, "outputs": ["y"]} | keys
        (tmp_path / "g.json").write_text(json.dumps(content, indent=1))
        return "g.json"

    return write


def rewrite(graphmill, model, name, *flags):
    path = graphmill.convert(model, name, "--pipeline", "empty", *flags)
    written = json.loads(path.read_text())
    jsonschema.validate(written, SCHEMA)
    return written


def test_the_example_computes_xor(graphmill):
    jsonschema.validate(json.loads((EXAMPLES / "xor.json").read_text()), SCHEMA)
    bits = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32)
    assert graphmill.run(EXAMPLES / "xor.json", {"bits": bits})["xor"].tolist() == [[0], [1], [1], [0]]


@pytest.mark.parametrize("model", [VERSION_1, EXAMPLES / "digits.onnx"])
def test_a_round_trip_gives_the_same_program(graphmill, model):
    first = rewrite(graphmill, model, "a/g.json")
    assert rewrite(graphmill, "a/g.json", "b/g.json") == first
    texts = [graphmill.convert(m, f"{i}/g.mil", "--pipeline", "empty") for i, m in enumerate([model, "b/g.json"])]
    assert texts[0].read_text() == texts[1].read_text()


def test_weights_go_to_a_file_that_safetensors_reads(graphmill):
    import onnx

    model, inputs = EXAMPLES / "digits.onnx", dict(np.load(EXAMPLES / "digits.npz"))
    written = rewrite(graphmill, model, "g.json")
    stored = safetensors.numpy.load_file(graphmill.folder / written["weights"])
    source = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(model).graph.initializer}
    np.testing.assert_array_equal(stored["body.conv.weight"], source["body.conv.weight"], strict=True)
    assert_close(graphmill.run("g.json", inputs), onnxruntime_outputs(model, inputs))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "int64", "uint64"])
def test_every_bit_of_a_constant_survives(graphmill, graph, dtype):
    rng, width = np.random.default_rng(0), np.dtype(dtype).itemsize
    weights = {f"w{i}": np.frombuffer(rng.bytes(16 * width), dtype) for i in range(40)}
    weights["ones"] = np.frombuffer(b"\xff" * width, dtype)  # for a float, a NaN with a sign and a payload
    weights["limits"] = np.array([(info := (np.finfo if "float" in dtype else np.iinfo)(dtype)).min, info.max], dtype)
    if dtype == "float32":
        weights["rounds twice"] = np.array([0x15AE43FD], np.uint32).view(dtype)
    safetensors.numpy.save_file(weights, graphmill.folder / "w.safetensors")
    rewrite(graphmill, graph(inputs=[], weights="w.safetensors", outputs=list(weights)), "again.json")
    outputs = graphmill.run("again.json", {})
    assert {name: array.tobytes() for name, array in outputs.items()} == {n: w.tobytes() for n, w in weights.items()}


def test_an_op_of_ones_own_keeps_its_attributes_and_types(graphmill, graph):
    attributes = {"i": 1, "r": 1.0, "b": True, "s": 'a"\n', "is": [], "rs": [1.0], "ss": ["a"]}
    attributes |= {"nan": {"real": "NaN"}, "none": {"real": []}, "words": {"strings": []}}
    attributes |= {"t": {"dtype": "int4", "shape": [2], "values": [-8, 7]}}
    types = [{"dtype": "fp16", "shape": [2, None]}, {"dtype": "?"}, {"dtype": "int8", "list": "?"}]
    op = {"op": "my.Op", "inputs": ["x", None, "x"], "attributes": attributes, "outputs": ["y", "a", "b"]}
    op["output_types"] = types
    assert json.dumps(rewrite(graphmill, graph(op), "again.json", "--keep-custom-ops")["ops"]) == json.dumps([op])


def test_a_long_chain_may_be_listed_backwards(graphmill, graph):
    ops = [{"name": f"v{i + 1}", "op": "add", "inputs": [f"v{i}" if i else "x", 1]} for i in range(5000)]
    outputs = graphmill.run(graph(*ops[::-1], outputs=["v5000"]), {"x": np.zeros(2, np.float32)})
    assert outputs["v5000"].tolist() == [5000, 5000]


def relu(source="x", **keys):
    return {"name": "y", "op": "relu", "inputs": [source]} | keys


@pytest.mark.parametrize(
    ("ops", "keys", "message"),
    [
        ([relu("xx")], {}, r'ops\[0\].inputs\[0\]: unknown value "xx" \(did you mean "x"'),
        ([relu(op="rellu")], {}, r'ops\[0\].op: unknown op "rellu" \(did you mean "relu"'),
        ([relu(input=[])], {}, r'ops\[0\].input: unknown key "input" \(did you mean "inputs"'),
        ([relu(op="softmax", attributes={"axis": 0.5})], {}, r"ops\[0\].attributes.axis: expected a whole number"),
        ([relu(op="add", inputs=["x", [1, 2, 3]])], {}, r"ops\[0\]: add: "),
        ([relu(op="add", inputs=["x", [[1], [2, 3]]])], {}, r"inputs\[1\]\[1\]: has 2 items, unlike the first"),
        ([relu(op="add", inputs=["x", 0.5])], {"inputs": [X | {"dtype": "int32"}]}, r"inputs\[1\]: expected a whole"),
        ([relu(), relu()], {}, r'ops\[1\].name: "y" is defined twice'),
        ([relu("a"), relu("b", name="a"), relu("a", name="b")], {}, r'ops\[1\]: "a" depends on itself'),
        ([relu(outputs=["y", "z"])], {}, r"ops\[0\]: has 1 result, not 2"),
        ([], {"constants": {"y": {"dtype": "int8", "values": [128]}}}, r"values\[0\]: 128 does not fit int8"),
        ([], {"constants": {"y": {"dtype": "fp32", "shape": [3], "values": [1]}}}, r"constants.y: the shape is \[3\]"),
        ([], {"constants": {"y": {"dtype": "fp32", "shape": [3]}}}, r'constants.y: it has no "values"'),
        ([], {"weights": "../w.safetensors"}, r"weights: the path .* leads outside"),
        ([relu()], {"dims": {"bacth": {"max": 2}}}, r"dims.bacth: no input has this dimension"),
        ([relu()], {"graphmill": 3}, r"graphmill: this release reads versions 1 to 2"),
    ],
)
def test_an_error_gives_its_place(graphmill, graph, ops, keys, message):
    error = graphmill("inspect", graph(*ops, **keys), status=1).stderr
    assert re.search(rf"^error: g\.json:\d+:\d+: .*{message}", error), error


@pytest.mark.parametrize(("flag", "shape"), [(True, [1]), (1, [1]), ("0", []), (2, None), ([True], None)])
def test_a_flag_is_one_truth_value(graphmill, tmp_path, flag, shape):
    op = {"op": "reduce_sum", "inputs": {"x": "x"}, "attributes": {"keep_dims": flag}, "outputs": ["y"]}
    ports = {"inputs": [{"name": "x", "dtype": "fp32", "shape": [2]}], "outputs": ["y"]}
    (tmp_path / "flag.json").write_text(json.dumps({"graphmill": 1, "ops": [op], **ports}))
    done = graphmill("inspect", "flag.json", "--json", status=int(shape is None))
    if shape is None:
        assert done.stderr.count("attributes.keep_dims") == 1
    else:
        assert json.loads(done.stdout)["outputs"][0]["shape"] == shape
