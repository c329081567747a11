"""The ONNX writer, judged by ONNX's checker and by onnxruntime."""

import numpy as np
import onnx
import pytest

from harness import EXAMPLES, assert_close, onnxruntime_outputs, random_floats

X = random_floats(2, 4, 3, 6)
NEWER_OPS = """g (float[n,4,3,6] x) => (float[n,4,3,6] y, float[n,4,6,6] z) {
    a = LayerNormalization(x, gamma)  b = Gelu(a)  c = HardSwish(b)  d = Mish(c)  e = Trilu(d)
    f = RMSNormalization(e, gamma)  m = ReduceMean(f, axes)  s = Sub(f, m)  y = Attention(s, x, x)
    z = Resize <axes = [2], mode = "linear"> (y, "", two) }"""


def checked(path):
    onnx.checker.check_model(path, full_check=True)
    return onnx.load(path)


def types(model):
    return [node.op_type for node in model.graph.node]


@pytest.mark.parametrize("opset", [13, 14, 17, 18, 20, 23])
def test_newer_ops_in_each_opset(graphmill, onnx_model, opset):
    weights = {"gamma": random_floats(6), "axes": np.array([1]), "two": np.array([2], np.float32)}
    source = onnx_model(NEWER_OPS, opset=23, **weights)
    written = graphmill.convert(source, "out.onnx", "--opset", opset)
    model = checked(written)
    assert model.opset_import[0].version == opset
    assert ("Gelu" in types(model), "Attention" in types(model)) == (opset >= 20, opset >= 23)
    assert_close(onnxruntime_outputs(written, {"x": X}), onnxruntime_outputs(source, {"x": X}))


@pytest.mark.parametrize(("source", "written"), [(9, 13), (16, 16), (22, 22)])
def test_default_opset(graphmill, onnx_model, source, written):
    model = onnx_model("g (float[2] x) => (float[2] y) { y = Relu(x) }", opset=source)
    assert checked(graphmill.convert(model, "out.onnx")).opset_import[0].version == written


def test_opset_out_of_range_is_a_usage_error(graphmill):
    assert "13" in graphmill("convert", EXAMPLES / "digits.onnx", "-o", "out.onnx", "--opset", 11, status=2).stderr


def test_refusal_names_the_opset_that_would_do(graphmill, onnx_model):
    model = onnx_model("g (float[2] x) => (int4[2] y) { y = Cast <to = 22> (x) }", opset=21)
    assert "--opset 21" in graphmill("convert", model, "-o", "out.onnx", "--opset", 17, status=1).stderr


@pytest.mark.parametrize(
    ("dtype", "x", "expected"), [("float", [0.5, -0.5, 2], [0, 0, 1]), ("int64", [256, 0, 3], [0, 0, 1])]
)
def test_onnxruntime_cannot_skip_a_cast_before_one_to_bool(graphmill, onnx_model, dtype, x, expected):
    model = onnx_model(f"g ({dtype}[3] x) => (bool[3] y) {{ a = Cast<to=3>(x) b = Cast<to=6>(a) y = Cast<to=9>(b) }}")
    written = graphmill.convert(model, "out.onnx")
    checked(written)
    inputs = {"x": np.array(x, np.float32 if dtype == "float" else np.int64)}
    np.testing.assert_array_equal(onnxruntime_outputs(written, inputs)["y"], expected)


@pytest.mark.parametrize("padding", [(1, 0), (0, 2), (1, 1)])
@pytest.mark.parametrize("ceil_mode", [0, 1])
def test_onnxruntime_counts_the_padding_of_each_axis(graphmill, onnx_model, padding, ceil_mode):
    import torch

    attributes = f"kernel_shape=[3,4], strides=[1,3], pads={[*padding] * 2}, ceil_mode={ceil_mode}, count_include_pad=1"
    model = onnx_model(f"g (float[2,4,3,6] x) => (float[2,4,h,w] y) {{ y = AveragePool<{attributes}>(x) }}", opset=22)
    expected = torch.nn.functional.avg_pool2d(torch.tensor(X), (3, 4), (1, 3), padding, bool(ceil_mode))
    assert_close(onnxruntime_outputs(graphmill.convert(model, "out.onnx"), {"x": X}), {"y": expected.numpy()})


@pytest.mark.parametrize("padding", [0, 2])
def test_onnxruntime_takes_an_output_padding_past_the_stride(graphmill, onnx_model, padding):
    import torch

    attributes = f"strides=[2,2], dilations=[4,4], pads={[padding] * 4}, output_padding=[2,3]"
    weights = {"k": random_floats(4, 2, 3, 3), "b": random_floats(2)}
    text = f"g (float[2,4,3,6] x) => (float[2,2,h,w] y) {{ y = ConvTranspose<{attributes}>(x, k, b) }}"
    written = graphmill.convert(onnx_model(text, **weights), "out.onnx")
    expected = torch.conv_transpose2d(*map(torch.tensor, (X, *weights.values())), 2, padding, (2, 3), 1, 4)
    assert_close(onnxruntime_outputs(written, {"x": X}), {"y": expected.numpy()})


def test_narrow_integers_wrap_in_a_wider_type(graphmill, onnx_model):
    model = onnx_model("g (int8[3] x) => (int8[3] y) { y = Mul(x, x) }")
    written = graphmill.convert(model, "out.onnx", "--opset", 13)
    checked(written)
    x = np.array([-128, 11, 100], np.int8)
    np.testing.assert_array_equal(onnxruntime_outputs(written, {"x": x})["y"], x * x)


@pytest.mark.parametrize("flags", [[], ["--external-data"]])
def test_weights_keep_names_and_bytes(graphmill, onnx_model, tmp_path, flags):
    weights = {"first": random_floats(6, 300), "second": random_floats(300, 700)}
    source = onnx_model(
        "g (float[2,4,3,6] x) => (float[2,4,3,700] y) { a = MatMul(x, first)  y = MatMul(a, second) }", **weights
    )
    model = checked(graphmill.convert(source, "out.onnx", *flags))
    assert (tmp_path / "out.onnx.data").exists() == bool(flags)
    assert {t.name: t.raw_data for t in model.graph.initializer} == {name: w.tobytes() for name, w in weights.items()}


def test_metadata_is_kept(graphmill, onnx_model):
    path = onnx_model("g (float[batch] x) => (float[batch] y) { y = Relu(x) }")
    source = onnx.load(path)
    source.doc_string, source.model_version = "Rectifies", 3
    properties = {"model_license": "MIT", "names": "{0: 'cat'}"}
    onnx.helper.set_model_props(source, properties)
    onnx.save(source, path)
    model = checked(graphmill.convert(path, "out.onnx"))
    assert (model.doc_string, model.model_version) == ("Rectifies", 3)
    assert properties.items() <= {entry.key: entry.value for entry in model.metadata_props}.items()
    assert (model.graph.input, model.graph.output) == (source.graph.input, source.graph.output)


def test_custom_ops_pass_through_on_request(graphmill, onnx_model):
    path = onnx_model("""g (float[2] x) => (float[2] y) {
        y = com.example.Warp <gain = 0.1, taps = [1, 2], kind = "fast"> (x, "", x) }""")
    source = onnx.load(path)
    source.opset_import[1].version = 4
    onnx.save(source, path)
    graphmill("convert", path, "-o", "out.onnx", status=1)
    model = checked(graphmill.convert(path, "out.onnx", "--keep-custom-ops"))
    model.graph.node[0].ClearField("name")
    assert model.graph.node == source.graph.node
    assert model.opset_import[1] == source.opset_import[1]


def test_opaque_op_does_not_change_its_meaning(graphmill, onnx_model):
    model = onnx_model("g (float[2,3,4] x) => (float[2,3,4] y) { a = com.example.Warp(x)  y = Softmax(a) }", opset=11)
    assert "opset 11" in graphmill("convert", model, "-o", "out.onnx", "--keep-custom-ops", status=1).stderr


def test_debug_ops_survive_a_round_trip(graphmill, onnx_model):
    source = onnx_model("""g (float[2] x) => (float[2] y) {
        = ai.graphmill.print <message = "seen"> (x)
        y = ai.graphmill.hook_backward <function = "watch"> (x) }""")
    written = graphmill.convert(source, "out.onnx")
    assert [(node.domain, node.op_type) for node in checked(written).graph.node] == [
        ("ai.graphmill", "print"),
        ("ai.graphmill", "hook_backward"),
    ]
    x = np.array([1, 2], np.float32)
    assert_close(graphmill.run(written, {"x": x}), {"y": x})


LACKING = """input %x: int32[6]
%floor = floor_div(%x, -3)
%other = not_equal(%x, 3)
%pick = select(%other, bool[] [false], bool[] [true])
%grown = while_loop(%x) { (%a) %top = reduce_max(%a)  %go = less(%top, 50)  return %go } {
  (%b) %c = mul(%b, 2)  return %c
}
output %floor
output %pick
output %grown
"""


def test_ops_that_onnx_lacks(graphmill, tmp_path):
    (tmp_path / "model.mil").write_text(LACKING)
    written = graphmill.convert("model.mil", "out.onnx", "--pipeline", "empty")
    checked(written)
    x = np.array([-7, -6, 0, 3, 7, 1], np.int32)
    assert_close(onnxruntime_outputs(written, {"x": x}), {"floor": x // -3, "pick": x == 3, "grown": x * 8})
