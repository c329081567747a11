"""Writing .mlmodel files: what the scoreboard's cases, which use no flags, do not show."""

import numpy as np
import pytest

import nn_judge
from coreml_judge.apple import Model_pb2
from harness import EXAMPLES, ROOT, assert_close, onnxruntime_outputs, random_floats
from nn_judge import selftest

DIGITS = EXAMPLES / "digits.onnx"
PRODUCT = "g (float[2, 64] x) => (float[2, 96] y) { y = MatMul(x, w) }"
LAYERS = {
    "product": (PRODUCT, (64, 96), random_floats(2, 64)),
    "convolution": (
        "g (float[1, 16, 5] x) => (float[1, 64, 3] y) { y = Conv(x, w) }",
        (64, 16, 3),
        random_floats(1, 16, 5),
    ),
    "deconvolution": (
        "g (float[1, 16, 2, 2] x) => (float[1, 32, 4, 4] y) { y = ConvTranspose(x, w) }",
        (16, 32, 3, 3),
        random_floats(1, 16, 2, 2),
    ),
    "table": ("g (int64[3] x) => (float[3, 64] y) { y = Gather(w, x) }", (96, 64), np.array([95, 0, -2])),
}


def spec_of(path):
    return Model_pb2.Model.FromString(path.read_bytes())


def predict(path, **inputs):
    return nn_judge.predict(path, {n: x.astype(np.int32) if x.dtype.kind == "i" else x for n, x in inputs.items()})


def test_the_judge_catches_every_planted_fault():
    assert selftest.main() == 0


def test_the_version_is_the_lowest_that_the_layers_allow(graphmill, onnx_model):
    assert spec_of(graphmill.convert(DIGITS, "digits.mlmodel")).specificationVersion == 4
    model = onnx_model(
        "g (float[1, 1, 3, 3, 3] x) => (float[1, 1, 2, 2, 2] y) { y = Conv(x, w) }", w=random_floats(1, 1, 2, 2, 2)
    )
    assert spec_of(graphmill.convert(model, "video.mlmodel")).specificationVersion == 5
    refusal = graphmill("convert", model, "-o", "video.mlmodel", "--target", "iOS13", status=1)
    assert "convert with --target iOS14" in refusal.stderr


def test_an_older_target_gets_older_layers(graphmill, onnx_model):
    model = onnx_model(
        'g (float[1, 8, 2, 2] x) => (float[1, 2, 4, 4] y) { y = DepthToSpace<blocksize=2, mode="CRD">(x) }'
    )
    written = graphmill.convert(model, "out.mlmodel", "--target", "macOS10.15")
    x = random_floats(1, 8, 2, 2)
    assert spec_of(written).specificationVersion == 4
    assert_close(predict(written, x=x), onnxruntime_outputs(model, {"x": x}))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o out.mlmodel --target iOS15", "convert with --to program"),
        ("--to neuralnetwork -o out.mlpackage", "ends in .mlmodel"),
        ("-o out.mlpackage --target iOS14", "convert with --to neuralnetwork"),
    ],
)
def test_a_flag_of_the_other_format_is_explained(graphmill, flags, message):
    assert message in graphmill("convert", DIGITS, *flags.split(), status=2).stderr


def test_an_app_sees_images_labels_names_and_metadata(graphmill):
    flags = ["--image", "image", "--image-scale", "1/255", "--rename", "image=photo", "--author", "Ada", "--verify"]
    written = graphmill.convert(DIGITS, "out.mlmodel", "--labels", EXAMPLES / "digits.labels.txt", *flags)
    model = nn_judge.load(written)
    photo = (np.load(EXAMPLES / "digits.npz")["image"][:1] * 255).round()
    (scores,) = onnxruntime_outputs(DIGITS, {"image": photo / 255}).values()
    assert [(port.name, port.kind) for port in model.inputs] == [("photo", "image")]
    results = model.predict({"photo": photo})
    assert results["classLabel"] == model.labels[scores.argmax()]
    assert list(results["classLabel_probs"].values()) == pytest.approx(scores[0].tolist(), abs=1e-4)
    assert spec_of(written).description.metadata.author == "Ada"


def test_sizes_may_be_listed(graphmill, onnx_model):
    model = onnx_model("g (float[n, 2] x) => (float[n, 2] y) { y = Softmax<axis=0>(x) }")
    written = graphmill.convert(model, "out.mlmodel", "--dim", "n=3,7", "--verify")
    x = random_floats(7, 2)
    assert_close(predict(written, x=x), onnxruntime_outputs(model, {"x": x}))
    with pytest.raises(nn_judge.JudgeError):
        predict(written, x=x[:5])


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize(
    ("flags", "bits", "tolerance"),
    [
        ("--precision float16", 16, 1e-3),
        ("--compress int8", 8, 2e-2),
        ("--compress int4 --precision float16", 4, 0.2),
        ("--compress palette6", 6, 5e-2),
        ("--compress palette3", 3, 0.3),
    ],
)
def test_weights_are_stored_in_fewer_bits(graphmill, onnx_model, name, flags, bits, tolerance):
    text, shape, x = LAYERS[name]
    model = onnx_model(text, w=random_floats(*shape))
    written = graphmill.convert(model, "out.mlmodel", "--verify", *flags.split())
    assert 0 < written.stat().st_size - np.prod(shape) * bits / 8 < 1300
    assert_close(predict(written, x=x), onnxruntime_outputs(model, {"x": x}), tolerance)
    assert_close(graphmill.run(written, {"x": x}), predict(written, x=x))


def test_only_rounded_weights_widen_the_tolerance(graphmill):
    half = graphmill.convert(DIGITS, "half.mlmodel", "--precision", "float16")
    assert "in fp16" in graphmill("verify", DIGITS, half).stdout
    assert "in fp32" in graphmill("convert", half, "-o", "recovered.onnx", "--verify").stdout


def test_compressed_weights_stay_so_in_an_upgrade(graphmill, onnx_model):
    old = graphmill.convert(onnx_model(PRODUCT, w=random_floats(64, 96)), "old.mlmodel", "--compress", "int8")
    new = graphmill.convert(old, "new.mlpackage", "--verify")
    assert (new / "Data/com.apple.CoreML/weights/weight.bin").stat().st_size < 1.2 * 64 * 96


def test_a_weight_past_float16_keeps_its_layer_in_float32(graphmill, onnx_model):
    model = onnx_model(PRODUCT, w=random_floats(64, 96) * 1e5)
    x = random_floats(2, 64)
    written = graphmill.convert(model, "out.mlmodel", "--precision", "float16")
    assert_close(predict(written, x=x), onnxruntime_outputs(model, {"x": x}))


def test_integers_are_proved_to_stay_exact(graphmill, onnx_model):
    def convert(largest, status=0):
        return graphmill("convert", model, "-o", "out.mlmodel", "--range", f"x=0..{largest}", status=status).stderr

    model = onnx_model("g (int32[2] x) => (int32[2] y) { y = Mul(x, x) }")
    assert convert(45) == ""
    assert "exact only up to 2048" in convert(46)
    assert "exact only up to 2048" in convert(4096)
    assert predict(graphmill.folder / "out.mlmodel", x=np.array([4095, 4096]))["y"].tolist() == [4095**2, 4096**2]
    assert "--to program" in convert(4097, status=1)


def test_an_index_past_what_a_float_counts_is_refused(graphmill, onnx_model):
    model = onnx_model("g (float[20000000] x) => (float[2] y) { y = Gather(x, at) }", at=np.array([0, 2**24 + 1]))
    assert "2^24" in graphmill("convert", model, "-o", "out.mlmodel", status=1).stderr


def test_a_state_becomes_an_input_and_an_output(graphmill):
    said = graphmill("convert", ROOT / "tests/data/functions.mil", "-o", "out.mlmodel").stderr
    assert '"seen" becomes an input, and the output "sum": a neural network has no states' in said


def test_a_double_past_float32_is_refused(graphmill, onnx_model):
    model = onnx_model("g (double[2] x) => (double[2] y) { y = Div(x, big) }", big=np.array([1e300, 2]))
    assert "a constant does not fit" in graphmill("convert", model, "-o", "out.mlmodel", status=1).stderr


def test_a_loop_may_swap_its_variables(graphmill, onnx_model):
    body = "b (int64 i, bool go, float[1] p, float[1] q) => (bool on, float[1] r, float[1] s) {{ {} }}"
    swap = body.format("on = Identity(go) r = Identity(q) s = Identity(p)")
    text = (
        f'g (int64 n, float[1] a, float[1] b) => (float[1] c, float[1] d) {{ c, d = Loop<body={swap}>(n, "", a, b) }}'
    )
    results = predict(
        graphmill.convert(onnx_model(text), "out.mlmodel"), n=np.array([3]), a=np.float32([1]), b=np.float32([2])
    )
    assert [result.item() for result in results.values()] == [2, 1]


def test_past_2_gb_the_error_points_to_programs(graphmill, onnx_model, tmp_path):
    import onnx

    path = onnx_model("g (float[1, 24000] x) => (float[1, 24000] y) { y = MatMul(x, w) }")
    model = onnx.load(path)
    weight = model.graph.initializer.add(name="w", dims=[24000, 24000], data_type=onnx.TensorProto.FLOAT)
    weight.data_location = onnx.TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="holes")
    path.write_bytes(model.SerializeToString())
    with (tmp_path / "holes").open("wb") as file:
        file.write(random_floats(64).tobytes())
        file.truncate(4 * 24000**2)
    said = graphmill("convert", path, "-o", "out.mlmodel", status=1).stderr
    assert "cannot pass 2 GB; convert with --to program" in said
