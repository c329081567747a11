"""Image outputs, softmax, Xcode's preview, float16 ports, descriptions and lists of shapes, as the judge sees them."""

import json

import coremltools as ct
import numpy as np
import pytest
from scipy.special import softmax

from harness import onnxruntime_outputs, random_floats

PHOTO = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)
X = PHOTO.transpose(2, 0, 1)[None].astype(np.float32) / 255
IMAGE = ["--image", "x", "--image-scale", "1/255"]


def convolution(onnx_model, channels=3, tail="y = Identity(c)"):
    text = f"g (float[batch,3,height,width] x) => (float[] y) {{ c = Conv(x, w) {tail} }}"
    return onnx_model(text, w=random_floats(channels, 3, 1, 1))


def description_of(package):
    return ct.utils.load_spec(str(package)).description


@pytest.mark.parametrize(
    ("channels", "order", "channels_last", "bias"),
    [(3, "", False, 0), (3, "=BGR", True, 127.5), (1, "", False, 0)],
)
def test_an_output_becomes_pixels(graphmill, judge, onnx_model, channels, order, channels_last, bias):
    planes = onnxruntime_outputs(convolution(onnx_model, channels), {"x": X})["y"][0]
    source = convolution(
        onnx_model, channels, "y = Transpose<perm=[0,2,3,1]>(c)" if channels_last else "y = Identity(c)"
    )
    flags = ["--image-output", f"y{order}", "--image-output-scale", 255 - bias, "--image-output-bias", bias]
    package = graphmill.convert(source, "Filter.mlpackage", *IMAGE, *flags, "--rename", "y=picture", "--verify")
    expected = (planes[:: -1 if order else 1].transpose(1, 2, 0) * (255 - bias) + bias).clip(0, 255).squeeze()
    for model in map(judge.load, (package, graphmill.convert(package, "Again.mlpackage"))):
        result = model.predict({"x": judge.from_pixels(model.inputs[0], PHOTO)})["picture"]
        assert result.min() >= 0 and result.max() <= 255
        np.testing.assert_allclose(judge.to_pixels(model.outputs[0], result), expected, atol=1.5)
    graphmill("verify", source, package)


def test_an_image_that_would_be_black_is_warned_of(graphmill, onnx_model):
    source = convolution(onnx_model, tail="y = Sigmoid(c)")
    assert "--image-output-scale 255" in graphmill("convert", source, "--image-output", "y").stderr
    assert "1 or 3 channels" in graphmill("convert", convolution(onnx_model, 5), "--image-output", "y", status=2).stderr


@pytest.fixture
def labels(graphmill):
    (graphmill.folder / "labels.txt").write_text("sky\nroad\ntree\n")
    return ["--labels", "labels.txt"]


def test_logits_are_warned_of_or_become_probabilities(graphmill, judge, onnx_model, labels):
    source = convolution(onnx_model, tail="y = GlobalAveragePool(c)")
    assert "classLabel_probs will hold logits" in graphmill("convert", source, *labels).stderr
    done = graphmill("convert", source, "-o", "C.mlpackage", *labels, "--softmax", "--verify")
    assert "logits" not in done.stderr
    found = judge.predict(graphmill.folder / "C.mlpackage", {"x": X})["classLabel_probs"]
    expected = softmax(onnxruntime_outputs(source, {"x": X})["y"].ravel())
    np.testing.assert_allclose([found[name] for name in ("sky", "road", "tree")], expected, atol=2e-3)

    source = convolution(onnx_model, tail="p = GlobalAveragePool(c) y = Softmax<axis=1>(p)")
    assert "logits" not in graphmill("convert", source, *labels).stderr
    assert "second softmax" in graphmill("convert", source, *labels, "--softmax", status=2).stderr


def test_a_segmenter_has_the_metadata_of_the_preview(graphmill, onnx_model, labels):
    description = description_of(
        graphmill.convert(convolution(onnx_model), "S.mlpackage", *IMAGE, *labels, "--segmenter")
    )
    metadata = description.metadata.userDefined
    assert metadata["com.apple.coreml.model.preview.type"] == "imageSegmenter"
    assert json.loads(metadata["com.apple.coreml.model.preview.params"]) == {"labels": ["sky", "road", "tree"]}
    assert [output.name for output in description.output] == ["y"]
    assert "3 labels" in graphmill("convert", convolution(onnx_model, 5), *labels, "--segmenter", status=2).stderr


def test_float16_ports_need_no_cast(graphmill, judge, onnx_model):
    source = convolution(onnx_model)
    model = judge.load(graphmill.convert(source, "Half.mlpackage", "--float16-ports", "--verify"))
    assert [port.dtype for port in (*model.inputs, *model.outputs)] == [np.float16] * 2
    assert "cast" not in model.op_counts
    np.testing.assert_allclose(model.predict({"x": X})["y"], onnxruntime_outputs(source, {"x": X})["y"], atol=1e-2)
    assert "--target iOS16" in graphmill("convert", source, "--float16-ports", "--target", "iOS15", status=2).stderr


def test_descriptions_follow_their_ports(graphmill, onnx_model):
    flags = ["--describe", "x=A photo, where 1 = white", "--describe", "y=Its édges", "--rename", "x=photo"]
    package = graphmill.convert(convolution(onnx_model), "Edges.mlpackage", *flags)
    for description in map(description_of, (package, graphmill.convert(package, "Again.mlpackage"))):
        ports = [(port.name, port.shortDescription) for port in (*description.input, *description.output)]
        assert ports == [("photo", "A photo, where 1 = white"), ("y", "Its édges")]
    assert '"Its édges"' in graphmill("inspect", package).stdout
    assert '"z"' in graphmill("convert", convolution(onnx_model), "--describe", "z=What", status=2).stderr


def test_exact_shapes_leave_out_the_squares(graphmill, judge, onnx_model):
    shapes = ["--input", "x=1,3,12,8", "--input", "x=1,3,8,12"]
    package = graphmill.convert(convolution(onnx_model), "Turn.mlpackage", *shapes, "--verify")
    for each in (package, graphmill.convert(package, "Again.mlpackage")):
        array = description_of(each).input[0].type.multiArrayType
        assert [list(one.shape) for one in array.enumeratedShapes.shapes] == [[1, 3, 12, 8], [1, 3, 8, 12]]
        assert list(array.shape) == [1, 3, 12, 8]
        assert judge.predict(each, {"x": X})["y"].shape == (1, 3, 8, 12)
    error = graphmill("convert", "model.onnx", "--input", "x=1,3,8,8..12", "--input", "x=1,3,12,8", status=2).stderr
    assert "give each axis one size" in error
