"""--detector: the judge takes each pipeline for a detector, and it keeps the boxes that torchvision keeps."""

import json

import numpy as np
import pytest
import torch
from torchvision.ops import batched_nms, box_convert

from harness import case_folder, onnxruntime_outputs, random_floats

WIDTH, HEIGHT, BOXES, CLASSES = 48, 32, 60, 3
PIXELS = np.random.default_rng(0).integers(0, 256, (1, 3, HEIGHT, WIDTH)).astype(np.float32)
FLAGS = ["--labels", "labels.txt", "--image", "image", "--image-scale", "1/255"]
EXACT = ["--precision", "float32"]

# Centres and sizes [1, boxes, 4] in pixels, objectness and scores, from which each layout is put together.
HEAD = """
    flat = Flatten(image) mixed = MatMul(flat, w) rows = Reshape(mixed, shape) unit = Sigmoid(rows)
    raw, object, scores = Split<axis=2>(unit, parts) centres = Mul(raw, extent)
    middle, size = Split<axis=2>(centres) half = Mul(size, one_half) low = Sub(middle, half) high = Add(middle, half)
    corners = Concat<axis=2>(low, high)
"""
LAYOUTS = {
    "yolov8": ("y", "t = Concat<axis=2>(centres, scores) y = Transpose<perm=[0,2,1]>(t)"),
    "yolov5": ("y", "y = Concat<axis=2>(centres, object, scores)"),
    "centres": ("centres scores", ""),
    "corners": ("scores corners", ""),
    "corners_yx": ("y scores", "turned = Gather<axis=2>(corners, yx) y = Div(turned, extent_yx)"),
}


def detector(onnx_model, outputs, tail=""):
    ports = ", ".join(f"float[] {name}" for name in outputs.split())
    extent = np.array([WIDTH, HEIGHT, WIDTH, HEIGHT], np.float32)
    return onnx_model(
        f"g (float[batch,3,{HEIGHT},{WIDTH}] image) => ({ports}) {{ {HEAD} {tail} }}",
        w=random_floats(PIXELS.size, BOXES * 8) / 40,
        shape=np.array([-1, BOXES, 8]),
        parts=np.array([4, 1, CLASSES]),
        one_half=np.float32(0.5),
        yx=np.array([1, 0, 3, 2]),
        extent=extent,
        extent_yx=extent[::-1].copy(),
    )


def write_labels(folder, count):
    (folder / "labels.txt").write_text("".join(f"thing {i}\n" for i in range(count)))


def assert_keeps(found, corners, scores, extent, iou=0.45, threshold=0.25):
    corners, scores = torch.from_numpy(corners), torch.from_numpy(scores)
    best, labels = scores.max(1)
    kept = batched_nms(corners, best, labels, iou)
    kept = kept[best[kept] >= threshold]
    assert len(kept) > 1
    np.testing.assert_allclose(found["confidence"][:, : scores.shape[1]], scores[kept], atol=1e-4)
    assert not found["confidence"][:, scores.shape[1] :].any()
    np.testing.assert_allclose(
        found["coordinates"], box_convert(corners[kept], "xyxy", "cxcywh").numpy() / extent, atol=1e-4
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout(graphmill, judge, onnx_model, layout):
    truth = onnxruntime_outputs(detector(onnx_model, "corners object scores"), {"image": PIXELS / 255})
    corners, scores = truth["corners"][0], truth["scores"][0] * (truth["object"][0] if layout == "yolov5" else 1)
    write_labels(graphmill.folder, CLASSES)
    source, unit = detector(onnx_model, *LAYOUTS[layout]), ["--box-unit", "image"] * (layout == "corners_yx")
    done = graphmill("convert", source, "-o", "D.mlpackage", "--detector", layout, *unit, *FLAGS, *EXACT, "--verify")
    assert "warning" not in done.stderr
    model, extent = judge.load(graphmill.folder / "D.mlpackage"), [WIDTH, HEIGHT] * 2
    judge.check_detector(model)
    assert model.stages[-1].labels[:CLASSES] == ["thing 0", "thing 1", "thing 2"] and len(model.stages[-1].labels) == 80
    assert_keeps(model.predict({"image": PIXELS}), corners, scores, extent)
    chosen = {"image": PIXELS, "iouThreshold": 0.2, "confidenceThreshold": 0.4}
    assert_keeps(model.predict(chosen), corners, scores, extent, 0.2, 0.4)
    assert_keeps(graphmill.run("D.mlpackage", {"image": PIXELS}), corners, scores, extent)
    graphmill("verify", source, "D.mlpackage")


def test_a_detector_survives_another_conversion(graphmill, judge, onnx_model):
    write_labels(graphmill.folder, CLASSES)
    flags = ["--detector", "yolov8", *FLAGS, "--iou-threshold", 0.3, "--author", "Vision team"]
    first = graphmill.convert(detector(onnx_model, *LAYOUTS["yolov8"]), "First.mlpackage", *flags)
    second = graphmill.convert(graphmill.convert(first, "between.json"), "Second.mlpackage", "--verify")
    expected = judge.load(first).predict({"image": PIXELS})
    judge.check_detector(judge.load(second))
    np.testing.assert_equal(judge.load(second).predict({"image": PIXELS}), expected)
    assert json.loads(graphmill("inspect", second, "--json").stdout)["metadata"]["author"] == "Vision team"
    found = onnxruntime_outputs(graphmill.convert(second, "back.onnx", "--precision", "float32"), {"image": PIXELS})
    np.testing.assert_allclose(found["coordinates"], expected["coordinates"], atol=1e-2)


@pytest.mark.parametrize("name", ["yolo", "ssdlite_nms"])
def test_the_detectors_of_the_zoo(graphmill, judge, name):
    source = case_folder("zoo", "yolo", "ssdlite_nms") / name / "model.onnx"
    height, width, classes, layout = (160, 192, 20, "yolov8") if name == "yolo" else (240, 320, 3, "corners")
    pixels = np.random.default_rng(1).integers(0, 256, (1, 3, height, width)).astype(np.float32)
    truth = onnxruntime_outputs(source, {"input": pixels / 255})
    write_labels(graphmill.folder, classes)
    flags = ["--detector", layout, "--labels", "labels.txt", "--image", "input", "--image-scale", "1/255", *EXACT]
    model = judge.load(graphmill.convert(source, "D.mlpackage", *flags, "--verify"))
    judge.check_detector(model)
    if name == "yolo":
        corners = box_convert(torch.from_numpy(truth["boxes"][0].T), "cxcywh", "xyxy").numpy()
        scores = truth["scores"][0].T
    else:  # it has chosen its boxes, and they all stay unless the app asks for fewer
        corners, scores = truth["boxes"], np.eye(classes, dtype=np.float32)[truth["labels"]] * truth["scores"][:, None]
        assert len(model.predict({"input": pixels})["coordinates"]) == len(corners)
    found = model.predict({"input": pixels, "iouThreshold": 0.1, "confidenceThreshold": 0.25})
    assert_keeps(found, corners, scores, [width, height] * 2, 0.1)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--detector", "yolov5", *FLAGS], "the layout yolov5 is [1, boxes, 8]"),
        (["--detector", "yolov8", *FLAGS[:2]], "add --image image"),
        (["--detector", "yolov8", *FLAGS[2:]], "add --labels"),
        (["--detector", "yolov8", *FLAGS, "--iou-threshold", 45], "from 0 to 1"),
        (["--detector", "yolov8", *FLAGS, "--to", "neuralnetwork"], "--to program"),
        (["--iou-threshold", 0.5], "needs --detector"),
    ],
)
def test_flags_that_do_not_fit_name_the_way_out(graphmill, onnx_model, flags, words):
    write_labels(graphmill.folder, CLASSES)
    assert words in graphmill("convert", detector(onnx_model, *LAYOUTS["yolov8"]), *flags, status=2).stderr


def test_scores_that_are_logits_are_warned_of(graphmill, onnx_model):
    write_labels(graphmill.folder, CLASSES)
    source = detector(onnx_model, "corners logits", "a, b, logits = Split<axis=2>(rows, parts)")
    assert "no sigmoid or softmax" in graphmill("convert", source, "--detector", "corners", *FLAGS).stderr
