"""The ONNX reader, on what ONNX's own tests leave out. onnxruntime or numpy gives the expected values."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from harness import assert_close, onnxruntime_outputs, random_floats

X = random_floats(2, 4, 3, 5)


def ints(*values):
    return np.array(values, np.int64)


def graph(body, outputs="float[?,?,?,?] y", x="float[n,4,h,5]"):
    return f"g ({x} x) => ({outputs}) {{ {body} }}"


COUNT_UP = """
    y, z = Loop(trips, "", x) <body = b (int64[1] i, bool[1] c, float[] v) => (bool[1] d, float[] w, int64[1] j) {
        d = Less(i, stop)  w = Add(v, x)  j = Identity(i) }>"""
SCAN_BACKWARDS = """
    s, y = Scan(zero, x) <num_scan_inputs = 1, scan_input_axes = [-2], scan_input_directions = [1],
        scan_output_axes = [1], scan_output_directions = [1],
        body = b (float[] a, float[] v) => (float[] t, float[] o) { t = Add(a, v)  o = Neg(t) }>"""
OPTIONAL = """
    s = ReduceSum <keepdims = 0> (x)  c = Greater(s, limit)
    o = If(c) <then_branch = t () => (optional(float[]) a) { a = Optional(x) },
               else_branch = e () => (optional(float[]) b) { n = Neg(x)  b = Optional(n) }>
    z = OptionalHasElement(o)  y = OptionalGetElement(o)"""
MAPPED = """
    parts = SplitToSequence <axis = 2> (x, two)
    mapped = SequenceMap(parts) <body = b (float[] v) => (float[] w) { w = Softmax <axis = 2> (v) }>
    y = ConcatFromSequence <axis = 2> (mapped)"""
CHANNELS = {name: np.abs(random_floats(4, 3, 5, seed=seed)) for seed, name in enumerate("gbmv")}

# name: (opset, graph, initialisers)
MEANINGS = {
    "softmax_merges_axes": (11, graph("y = Softmax(x)"), {}),
    "log_softmax_merges_axes": (11, graph("y = LogSoftmax <axis = -2> (x)"), {}),
    "hardmax_merges_axes": (11, graph("y = Hardmax <axis = 2> (x)"), {}),
    "clip_by_attribute": (9, graph("y = Clip <max = 0.5> (x)"), {}),
    "pad_by_attribute": (9, graph("y = Pad <pads = [0,1,2,0,0,0,1,-1], value = 1.5> (x)"), {}),
    "slice_by_attribute": (9, graph("y = Slice <starts = [-2], ends = [99], axes = [2]> (x)"), {}),
    "top_k_by_attribute": (9, graph("y, z = TopK <k = 2, axis = 1> (x)", "float[] y, int64[] z"), {}),
    "split_by_attribute": (11, graph("y, z = Split <split = [1,3], axis = 1> (x)", "float[] y, float[] z"), {}),
    "split_unevenly": (18, graph("y, z = Split <num_outputs = 2, axis = 2> (x)", "float[] y, float[] z"), {}),
    "batch_norm_per_element": (7, graph("y = BatchNormalization <spatial = 0> (x, g, b, m, v)"), CHANNELS),
    "flatten_two_symbols": (17, graph("y = Flatten <axis = 2> (x)", "float[?,?] y"), {}),
    "reduce_no_axes": (18, graph("y = ReduceMax <noop_with_empty_axes = 1> (x)"), {}),
    "lp_norm_of_zeros": (17, graph("r = Relu(x)  y = LpNormalization <axis = 0> (r)"), {}),
    "global_lp_pool": (17, graph("y = GlobalLpPool <p = 3> (x)"), {}),
    "max_pool_positions": (
        17,
        graph("y, z = MaxPool <kernel_shape = [2,2], storage_order = 1> (x)", "float[] y, int64[] z"),
        {},
    ),
    "conv_transpose_same_lower": (
        17,
        graph('y = ConvTranspose <auto_pad = "SAME_LOWER", strides = [2,3]> (x, w)'),
        {"w": random_floats(4, 2, 3, 2)},
    ),
    "integer_to_a_fraction": (
        17,
        graph("a = Mul(x, x)  i = Cast <to = 7> (a)  y = Pow(i, half)", "int64[] y"),
        {"half": np.float32(0.5)},
    ),
    "loop_stops_without_first_condition": (
        17,
        graph(COUNT_UP, "float[] y, int64[] z"),
        {"trips": np.int64(9), "stop": ints(2)},
    ),
    "scan_backwards": (17, graph(SCAN_BACKWARDS, "float[] s, float[] y"), {"zero": np.zeros((2, 4, 5), np.float32)}),
    "optional_from_a_branch": (18, graph(OPTIONAL, "float[] y, bool z"), {"limit": np.float32(99)}),
    "sequence_of_unknown_length": (17, graph(MAPPED), {"two": np.int64(2)}),
    "sequence_keeps_each_shape": (
        17,
        graph("s = SplitToSequence <axis = 1> (x, sizes)  t = SequenceAt(s, last)  y = Flatten(t)", "float[?,?] y"),
        {"sizes": ints(1, 3), "last": np.int64(-1)},
    ),
}


@pytest.mark.parametrize("name", MEANINGS)
def test_meaning_there_and_back(graphmill, onnx_model, name):
    opset, text, weights = MEANINGS[name]
    model = onnx_model(text, opset=opset, **weights)
    expected = onnxruntime_outputs(model, {"x": X})
    assert_close(graphmill.run(model, {"x": X}), expected)
    written = graphmill.convert(model, "out.onnx")
    onnx.checker.check_model(written, full_check=True)
    assert_close(onnxruntime_outputs(written, {"x": X}), expected)


def test_opset_6_broadcasts_from_an_axis(graphmill, onnx_model):
    w = random_floats(4)
    model = onnx_model(graph("a = Mul <broadcast = 1, axis = 1> (x, w)  y = PRelu(a, w)"), opset=6, w=w)
    scaled = X * w[:, None, None]
    assert_close(graphmill.run(model, {"x": X}), {"y": np.where(scaled < 0, scaled * w[:, None, None], scaled)})


def test_opset_18_scales_whole_groups(graphmill, onnx_model):
    g, b = random_floats(2), random_floats(2, seed=1)
    model = onnx_model(graph("y = GroupNormalization <num_groups = 2> (x, g, b)"), opset=18, g=g, b=b)
    groups = X.reshape(2, 2, -1)
    unit = (groups - groups.mean(-1, keepdims=True)) / np.sqrt(groups.var(-1, keepdims=True) + 1e-5)
    assert_close(graphmill.run(model, {"x": X}), {"y": (unit * g[:, None] + b[:, None]).reshape(X.shape)})


@pytest.mark.parametrize("form", ["json", "textproto", "onnxtxt"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_forms_are_told_by_content(graphmill, onnx_model, tmp_path, form, encoding):
    model = onnx.load(onnx_model(graph("y = Elu <alpha = 0.5> (x)")))
    text = onnx.serialization.registry.get(form).serialize_proto(model).decode()
    (tmp_path / "model.txt").write_text(text, encoding, newline="\r\n")
    assert_close(graphmill.run("model.txt", {"x": X}), {"y": np.where(X < 0, np.expm1(X) / 2, X)})


@pytest.mark.parametrize("indices", [ints(1, 14), ints(0, 1, 2, 4).reshape(2, 2)])
def test_sparse_initialiser(graphmill, onnx_model, indices):
    path = onnx_model(graph("y = Add(x, w)"))
    model = onnx.load(path)
    values = numpy_helper.from_array(np.array([7, 8], np.float32), "w")
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [3, 5]))
    onnx.save(model, path)
    dense = np.zeros((3, 5), np.float32)
    dense[0, 1], dense[2, 4] = 7, 8
    assert_close(graphmill.run(path, {"x": X}), {"y": X + dense})


@pytest.mark.parametrize("raw", [True, False])
def test_large_tensors_inside_a_branch(graphmill, onnx_model, raw):
    branches = """y = If(x) <then_branch = t () => (float[2000] a) { a = Constant <value = float[1] {0}> () },
                            else_branch = e () => (float[2000] b) { b = Neg(w) }>"""
    path = onnx_model(graph(branches, "float[2000] y", "bool"))
    model, w = onnx.load(path), random_floats(2000)
    tensor = helper.make_tensor("w", onnx.TensorProto.FLOAT, [2000], w.tobytes() if raw else w, raw)
    then, otherwise = (attribute.g for attribute in model.graph.node[0].attribute)
    then.node[0].attribute[0].t.CopyFrom(tensor)
    otherwise.initializer.append(tensor)
    onnx.save(model, path)
    for choice, expected in ((True, w), (False, -w)):
        assert_close(graphmill.run(path, {"x": np.array(choice)}), {"y": expected})


def test_functions_pass_attributes_down(graphmill, onnx_model):
    header = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'
    model = onnx_model(f"""{graph("a = local.Outer <slope = 0.5> (x)  y = local.Outer(a)")}
        {header} Outer <slope> (v) => (w) {{ w = local.Inner <alpha: float = @slope> (v) }}
        {header} Inner <alpha: float = 0.25> (v, top) => (w) {{
            r = LeakyRelu <alpha: float = @alpha> (v)  w = Clip(r, "", top) }}""")
    assert_close(graphmill.run(model, {"x": X}), {"y": np.where(X < 0, X / 8, X)})


def test_output_may_name_a_value_that_is_only_passed_on(graphmill, onnx_model):
    model = onnx_model(graph("a = Relu(x)  b = Dropout(a)  y = Neg(b)"))
    cut = graphmill.convert(model, "cut.onnx", "--output", "b")
    assert_close(onnxruntime_outputs(cut, {"x": X}), {"b": np.maximum(X, 0)})


def test_unknown_ops_are_found_behind_one_of_unknown_type(graphmill, onnx_model):
    model = onnx_model(graph("a = com.example.First(x)  b = Hardmax(a)  y = com.example.Second(b)"))
    message = graphmill("convert", model, "-o", "out.onnx", status=1).stderr
    assert "com.example.First" in message
    assert "com.example.Second" in message


def test_rule_replaces_an_op_of_unknown_type(graphmill, onnx_model, tmp_path):
    model = onnx_model(graph("a = com.example.Act(x)  b = GlobalAveragePool(a)  y = Flatten(b)", "float[?,?] y"))
    rule = {"name": "act", "match": {"op": "com.example.Act"}, "replace": {"op": "relu"}}
    (tmp_path / "rules.json").write_text(json.dumps({"extends": "default", "rules": [rule]}))
    written = graphmill.convert(model, "out.onnx", "--pipeline", "rules.json")
    assert_close(onnxruntime_outputs(written, {"x": X}), {"y": np.maximum(X, 0).mean((2, 3))})


def test_json_with_sorted_keys(graphmill, onnx_model, tmp_path):
    w = random_floats(5, 400)
    model = onnx.load(onnx_model(graph("y = MatMul(x, w)"), w=w))
    text = onnx.serialization.registry.get("json").serialize_proto(model)
    (tmp_path / "model.json").write_text(json.dumps(json.loads(text), sort_keys=True))
    assert_close(graphmill.run("model.json", {"x": X}), {"y": X @ w})


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.", "torch.export"),
        (b"GGUF\x03\0\0\0", "GGUF"),
    ],
)
def test_wrong_files_are_named(graphmill, tmp_path, content, words):
    (tmp_path / "model.onnx").write_bytes(content)
    assert words in graphmill("inspect", "model.onnx", status=1).stderr


def test_external_data_past_4_gb(graphmill, onnx_model, tmp_path):
    weight, offset = random_floats(40, 30), 5 * 2**30 + 8
    with (tmp_path / "weights").open("wb") as file:  # a hole takes no room
        file.seek(offset)
        file.write(weight.tobytes())
    model = onnx.load(onnx_model("g (float[30] x) => (y) { y = Mul(x, w) }", w=weight))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "weights", offset, weight.nbytes)
    model.graph.initializer[0].ClearField("raw_data")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    assert np.array_equal(graphmill.run("model.onnx", {"x": np.ones(30, np.float32)})["y"], weight)


@pytest.mark.parametrize("content", [b"\x89HDF\r\n\x1a\n", b"\n\x10\n\x01x\x12\x0bPlaceholder"])
def test_another_frontend_is_offered_for_its_files(graphmill, tmp_path, content):
    (tmp_path / "model.onnx").write_bytes(content)
    assert "leave out --from" in graphmill("inspect", "model.onnx", "--from", "onnx", status=1).stderr
