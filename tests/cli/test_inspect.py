"""What `inspect` tells whoever writes the app. Its Swift is parsed by tree-sitter's grammar, and is not compiled."""

import json

import numpy as np
import pytest
import tree_sitter
import tree_sitter_swift

from harness import EXAMPLES, ROOT, random_floats

DIGITS = [EXAMPLES / "digits.onnx", "--dim", "batch=1"]
IMAGE = ["--image", "image", "--image-scale", "1/255"]
LABELS = ["--labels", EXAMPLES / "digits.labels.txt"]
CHAT = """g (int64[1,n] ids, int64[1,total] mask, int64[1,n] position_ids, float[1,past,32] kept) =>
            (float[1,n,32] logits, float[1,total,32] all) {
    places = Add(ids, position_ids) x = Gather(w, places) all = Concat<axis=1>(kept, x)
    keys = Transpose<perm=[0,2,1]>(all) scores = MatMul(x, keys) seen = Cast<to=1>(mask) masked = Add(scores, seen)
    weights = Softmax(masked) logits = MatMul(weights, all)
}"""
BOXES = "g (float[1,3,4,7] image) => (float[1,14,6] y) { r = Reshape(image, shape) y = Sigmoid(r) }"


def parses(source):
    return (
        not tree_sitter.Parser(tree_sitter.Language(tree_sitter_swift.language()))
        .parse(source.encode())
        .root_node.has_error
    )


def swift_for(graphmill, *words, name="Model.mlpackage"):
    source = graphmill("inspect", graphmill.convert(words[0], name, *words[1:]), "--swift").stdout
    assert parses(source), source
    assert "has not been compiled or run on a device" in source
    return source


def test_the_parser_objects_to_broken_swift():
    assert not parses("final class A { func f( -> Int { return } }")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (DIGITS, "func predict(image: MLMultiArray) throws -> MLMultiArray"),
        ([*DIGITS, *IMAGE, *LABELS], "throws -> [VNClassificationObservation]"),
        ([*DIGITS, *IMAGE], "throws -> [VNCoreMLFeatureValueObservation]"),
        ([ROOT / "tests/data/functions.mil"], "using: self.state"),
    ],
)
def test_swift_for_each_kind_of_model(graphmill, words, expected):
    assert expected in swift_for(graphmill, *words)


def test_swift_for_a_detector(graphmill, onnx_model):
    source = swift_for(
        graphmill, onnx_model(BOXES, shape=np.array([1, 14, 6])), "--detector", "yolov8", *IMAGE, *LABELS
    )
    assert "VNRecognizedObjectObservation" in source and "iouThreshold: Double = 0.45" in source


def test_swift_for_a_chat_model(graphmill, onnx_model):
    functions = ["--function", "decode:n=1", "--function", "prefill:n=8", "--rename", "mask=seen"]
    source = swift_for(graphmill, onnx_model(CHAT, w=random_floats(64, 32)), "--kv-cache", 32, *functions)
    assert "[(prefillModel, 8...8), (decodeModel, 1...1)]" in source and "let capacity = 32" in source
    assert all(f'inputs["{name}"] = ' in source for name in ("ids", "seen", "position_ids"))


def test_a_models_text_stays_text_in_swift(graphmill):
    flags = ["--rename", "image=class", "--describe", 'image=*/ "\nfatalError() \\(exit(0))']
    source = swift_for(graphmill, *DIGITS, *flags, name='1 "a\\(b)".mlpackage')
    assert not any(line.lstrip().startswith("fatalError") for line in source.splitlines())
    assert r'forResource: "1 \"a\\(b)\""' in source


def test_swift_needs_a_core_ml_model(graphmill):
    assert "convert" in graphmill("inspect", DIGITS[0], "--swift", status=2).stderr


def test_a_package_shows_what_xcode_does(graphmill):
    package = graphmill.convert(DIGITS[0], "D.mlpackage", *IMAGE, *LABELS, "--target", "iOS16", "--compress", "int8")
    facts = json.loads(graphmill("inspect", package, "--json").stdout)["core_ml"]
    assert facts["type"] == "ML Program" and facts["needs"] == "iOS 16, macOS 13"
    assert facts["compute"] == ["fp16"] and "int8" in facts["storage"]
    assert facts["labels"] == (EXAMPLES / "digits.labels.txt").read_text().split()


def obstacles(graphmill, source, *flags):
    package = graphmill.convert(source, "Model.mlpackage", *flags)
    return json.loads(graphmill("inspect", package, "--json").stdout)["neural_engine_obstacles"]


@pytest.mark.parametrize(
    ("flags", "cause", "remedy"),
    [
        (["--precision", "float32"], "an op in float32", ["--precision", "float16"]),
        ([], "a float32 input", ["--float16-ports"]),
        ([], "a range of sizes", ["--dim", "batch=1"]),
        (["--compress", "int4", "--target", "iOS18"], "a scale for each block", ["--block-size", "0"]),
    ],
)
def test_the_flag_that_is_named_removes_the_obstacle(graphmill, onnx_model, flags, cause, remedy):
    source = onnx_model("g (float[batch,64] x) => (float[] y) { y = MatMul(x, w) }", w=random_floats(64, 64))
    [found] = [one for one in obstacles(graphmill, source, *flags) if cause in one["cause"]]
    assert remedy[0] in found["remedy"] and found["place"]
    assert not any(cause in one["cause"] for one in obstacles(graphmill, source, *flags, *remedy))


def test_obstacles_have_their_places_and_promise_nothing(graphmill, onnx_model):
    text = "g (float[1,4,40,40] x) => (float[] y, int64[] i) { c = Conv<strides=[5,5]>(x, w) y, i = TopK(c, k) }"
    found = obstacles(graphmill, onnx_model(text, w=random_floats(4, 4, 3, 3), k=np.array([2])), "--float16-ports")
    assert [one["place"].split()[0] for one in found] == ["conv", "topk"]
    assert obstacles(graphmill, *DIGITS, "--float16-ports") == []
    assert "only a device shows where an op runs" in graphmill("inspect", "Model.mlpackage").stdout
