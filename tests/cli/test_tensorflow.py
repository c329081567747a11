"""The interface of TensorFlow and TFLite models, and what damaged ones are told. oracle/test_sets.py checks values."""

import shutil

import numpy as np
import onnx
import pytest

from harness import case_folder
from sets import TF_MODELS


def node(name, op, *inputs, **attributes):
    fields = [f'name: "{name}"', f'op: "{op}"', *(f'input: "{each}"' for each in inputs)]
    fields += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attributes.items()]
    return f"node {{ {' '.join(fields)} }}\n"


def placeholder(name, *shape, dtype="DT_FLOAT"):
    sizes = " ".join(f"dim {{ size: {size} }}" for size in shape)
    return node(name, "Placeholder", dtype=f"type: {dtype}", shape=f"shape {{ {sizes} }}")


def constant(name, fields):
    return node(name, "Const", value=f"tensor {{ {fields} }}")


@pytest.fixture
def graph(tmp_path):
    def write(*nodes):
        (tmp_path / "model.pbtxt").write_text("".join(nodes))
        return "model.pbtxt"

    return write


def zoo_model(name):
    [model] = (path for path in (case_folder("tf_zoo", *TF_MODELS) / name).glob("*model*"))
    return model


@pytest.fixture
def saved_model(tmp_path):
    """It has three shards, and the signatures serving_default, negate and count."""
    return shutil.copytree(case_folder("tf_field") / "signatures-saved_model/saved_model", tmp_path / "saved_model")


def error_of(graphmill, *words, status=1):
    return graphmill("convert", *words, "-o", "out.mil", status=status).stderr


def test_open_first_axes_are_one_batch(graphmill, graph):
    model = graph(
        placeholder("image", -1, -1, -1, 3), placeholder("gain", -1, 1, 1, 1), node("y", "Mul", "image", "gain")
    )
    assert "y: fp32[batch, height, width, 3]" in graphmill("inspect", model).stdout
    assert "y: fp32[2, 8, width, 3]" in graphmill("inspect", model, "--dim", "batch=2", "--dim", "height=8").stdout
    parted = graphmill("inspect", model, "--input", "image=4,8,8,3", "--input", "gain=1,1,1,1").stdout
    assert "gain: fp32[1, 1, 1, 1]" in parted


def test_only_what_the_outputs_need_is_read(graphmill, graph):
    nodes = placeholder("x", 2), placeholder("text", dtype="DT_STRING"), node("y", "Neg", "x")
    model = graph(*nodes, node("length", "StringLength", "text"))
    assert "string" in error_of(graphmill, model)
    outputs = graphmill.run(model, {"x": np.float32([1, -2])}, "--output", "y:0")
    assert outputs["y:0"].tolist() == [-1, 2]
    assert 'did you mean "length"' in error_of(graphmill, model, "--output", "lenght", status=2)


def test_any_node_can_be_an_input(graphmill, graph):
    decoded = node("pixels", "Cast", "image", DstT="type: DT_FLOAT")
    nodes = placeholder("file", dtype="DT_STRING"), node("image", "DecodeJpeg", "file"), decoded
    model = graph(*nodes, node("y", "Square", "pixels"))
    assert "--input NODE=SHAPE" in error_of(graphmill, model)
    assert graphmill.run(model, {"pixels": np.float32([3, 4])}, "--input", "pixels=2")["y"].tolist() == [9, 16]


def test_a_default_is_taken_unless_the_input_is_named(graphmill, graph):
    default = node("gain", "PlaceholderWithDefault", "two", dtype="type: DT_FLOAT", shape="shape {}")
    model = graph(
        placeholder("x", 1), constant("two", "dtype: DT_FLOAT float_val: 2"), default, node("y", "Mul", "x", "gain")
    )
    assert graphmill.run(model, {"x": np.float32([3])})["y"].tolist() == [6]
    assert graphmill.run(model, {"x": np.float32([3]), "gain": np.float32(5)})["y"].tolist() == [15]


def test_unknown_ops_are_named_together(graphmill, graph):
    model = graph(placeholder("x", 2), node("a", "Lgamma", "x"), node("b", "Neg", "a"), node("y", "Digamma", "b"))
    message = graphmill("convert", model, "-o", "out.onnx", status=1).stderr
    assert "Lgamma" in message and "Digamma" in message


RECURSION = """library { function {
  signature { name: "f" input_arg { name: "x" } output_arg { name: "y" } }
  node_def { name: "again" op: "f" input: "x" } ret { key: "y" value: "again:y:0" } } }"""
X = placeholder("x", 2)
BROKEN_GRAPHS = {
    "cycle": [X, node("a", "Add", "x", "b"), node("b", "Neg", "a")],
    'no node is named "z"': [X, node("y", "Add", "x", "z")],
    'two nodes are named "x"': [X, X],
    "calls itself": [X, node("y", "f", "x"), RECURSION],
    "not frozen": [X, node("w", "VariableV2"), node("y", "Add", "x", "w")],
    "not part of a loop or a conditional": [X, node("y", "Merge", "x", "x")],
    "calls Python code": [X, node("y", "PyFunc", "x")],
    "has 3 values": [X, constant("w", "dtype: DT_FLOAT float_val: [1, 2, 3]"), node("y", "Add", "x", "w")],
    "line 2": [X, "node { name: }"],
}


@pytest.mark.parametrize("cause", BROKEN_GRAPHS)
def test_a_broken_graph_is_told_its_fault(graphmill, graph, cause):
    assert cause in error_of(graphmill, graph(*BROKEN_GRAPHS[cause]))


def test_the_formats_are_told_apart(graphmill, saved_model):
    formats = {
        zoo_model("facenet_tf1-graphdef"): "tensorflow",
        zoo_model("facenet_tf1-saved_model"): "tensorflow",
        saved_model: "tensorflow2",
        saved_model / "saved_model.pb": "tensorflow2",
        zoo_model("unet-tflite"): "tflite",
    }
    assert {model: graphmill("inspect", model).stdout.split()[0] for model in formats} == formats
    assert "leave out --from" in error_of(graphmill, saved_model, "--from", "tflite")


def test_a_signature_can_be_chosen(graphmill, saved_model):
    outputs = graphmill.run(saved_model, {"x": np.float32([[1, 2, 3]])}, "--signature", "negate")
    assert outputs["minus"].tolist() == [[-1, -2, -3]]
    assert "serving_default" in error_of(graphmill, saved_model, "--signature", "predict", status=2)
    assert "changes a variable" in error_of(graphmill, saved_model, "--signature", "count")
    assert "no signatures" in error_of(graphmill, zoo_model("unet-graphdef"), "--signature", "negate", status=2)


def test_a_missing_or_short_shard_is_named(graphmill, saved_model):
    shard = max(saved_model.glob("variables/*.data-*"), key=lambda file: file.stat().st_size)
    shard.write_bytes(shard.read_bytes()[:-1])
    assert f"{shard.name} has only" in error_of(graphmill, saved_model)
    shard.unlink()
    assert f"{shard.name} is missing" in error_of(graphmill, saved_model)


@pytest.mark.parametrize("place", [20, -1])
def test_a_damaged_table_is_noticed(graphmill, saved_model, place):
    index = saved_model / "variables/variables.index"
    content = bytearray(index.read_bytes())
    content[place] ^= 1
    index.write_bytes(content)
    assert "variables.index is damaged" in error_of(graphmill, saved_model)


def test_weights_without_a_model(graphmill, saved_model):
    (saved_model / "saved_model.pb").unlink()
    for path in saved_model, saved_model / "variables", *saved_model.glob("variables/*"):
        assert "holds weights but no model" in error_of(graphmill, path)


def test_the_checkpoint_is_never_overwritten(graphmill, saved_model):
    index = saved_model / "variables/variables.index"
    before = index.read_bytes()
    graphmill("convert", saved_model, "--to", "mil", "-o", index, status=2)
    assert index.read_bytes() == before


@pytest.mark.parametrize("name", ["unet-graphdef", "unet-tflite"])
def test_a_file_that_is_cut_short(graphmill, tmp_path, name):
    model = zoo_model(name)
    (tmp_path / model.name).write_bytes(model.read_bytes()[:-1001])
    assert "damaged or cut short" in error_of(graphmill, model.name)


@pytest.mark.parametrize("form", ["graphdef", "tflite_uint8"])
def test_quantised_weights_stay_quantised(graphmill, form):
    graph = onnx.load(graphmill.convert(zoo_model(f"mobilenet_v1_quant_tf1-{form}"), "out.onnx")).graph
    assert [weight.data_type for weight in graph.initializer if len(weight.dims) == 4] == [onnx.TensorProto.UINT8] * 5
    assert sum(each.op_type == "Transpose" for each in graph.node) == 2
