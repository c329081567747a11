"""What passes and what fails when a model is not the same as its source. Each measure is held to numpy's."""

import json

import numpy as np
import pytest

from harness import random_floats, write_onnx


@pytest.fixture
def judged(graphmill, tmp_path):
    """Verifies a model whose output is `actual` against one whose output is `expected`. The first passes through
    integers, as a quantised model does, but exactly. Gives the report."""

    def verify(actual, expected, *flags, status=0, **more_inputs):
        shape = ",".join(map(str, expected.shape))
        ports = "".join(f", int64[{','.join(map(str, x.shape))}] {name}" for name, x in more_inputs.items())
        head = f"g (float[{shape}] x, float[{shape}] other {ports}) => (float[{shape}] y)"
        write_onnx(tmp_path / "source.onnx", head + "{ y = Identity(x) }")
        body = "{ zero = Sub(x, x) q = QuantizeLinear(zero, one) d = DequantizeLinear(q, one) y = Add(other, d) }"
        write_onnx(tmp_path / "lossy.onnx", head + body, one=np.float32(1))
        np.savez(tmp_path / "data.npz", x=expected, other=actual, **more_inputs)
        words = "source.onnx", "lossy.onnx", "--data", "data.npz", "--report", "report.json"
        graphmill("verify", *words, *flags, status=status)
        return json.loads((tmp_path / "report.json").read_text())

    return verify


def gate_of(report):
    [output] = report["outputs"]
    [gate] = output["gates"]
    return gate["value"]


def log_softmax(x):
    x = x.astype(float)
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


def detections(seed=0):
    """In YOLOv8's layout: 40 boxes that lie apart, in pixels, and the scores of 5 classes."""
    centres = np.stack([np.arange(40) % 8, np.arange(40) // 8]) * 80 + 40
    sizes = 40 + 5 * random_floats(2, 40, seed=seed)
    scores = np.exp(log_softmax(4 * random_floats(40, 5, seed=seed))).T
    return np.concatenate([centres, sizes, scores])[None].astype(np.float32)


@pytest.mark.parametrize(("amount", "status"), [(0.05, 0), (0.6, 3)])
def test_noise_is_the_error_against_the_variation_whatever_the_mean(judged, amount, status):
    expected = 20 + random_floats(8, 64)
    actual = expected + amount * random_floats(8, 64, seed=1)
    [output] = judged(actual, expected, status=status)["outputs"]
    assert output["noise"] == pytest.approx(np.sqrt(np.mean((actual - expected) ** 2)) / expected.std(), rel=1e-3)


def test_coordinates_do_not_excuse_the_scores_beside_them(judged):
    actual = detections()
    actual[:, 4:] = detections(seed=1)[:, 4:]
    [output] = judged(actual, detections(), status=3)["outputs"]
    assert "positions 4 to 8 of axis 1" in output["fault"]


@pytest.mark.parametrize(("scheme", "status"), [("palette8", 0), ("palette4", 0), ("palette2", 3), ("palette1", 3)])
def test_fewer_bits_buy_no_looser_test(graphmill, onnx_model, scheme, status):
    """The best quantiser of a normal distribution leaves 60%, 34% and 10% of noise at 1, 2 and 4 bits (Max, 1960)."""
    model = onnx_model("g (float[16,128] x) => (float[16,128] y) { y = MatMul(x, w) }", w=random_floats(128, 128))
    graphmill("convert", model, "--compress", scheme, "--verify", status=status)


def test_a_few_strays_pass_in_float16_but_not_in_float32(graphmill, tmp_path):
    head = "g (float[5000] x) => (float[5000] y)"
    strays = np.zeros(5000, np.float32)
    strays[[7, 4000]] = 0.3
    write_onnx(tmp_path / "source.onnx", head + "{ y = Identity(x) }")
    other = write_onnx(tmp_path / "other.onnx", head + "{ y = Add(x, strays) }", strays=strays)
    assert "close" in graphmill("verify", "source.onnx", graphmill.convert(other, "half.mlpackage")).stdout
    graphmill("verify", "source.onnx", "half.mlpackage", "--rtol", "0.001", status=3)
    graphmill("verify", "source.onnx", other, status=3)


def test_the_gates_measure_what_numpy_does(judged):
    expected = 3 * random_floats(2, 12, 20)
    actual = expected + random_floats(2, 12, 20, seed=1)
    tokens = np.random.default_rng(0).integers(20, size=(2, 12))
    p, q = log_softmax(expected), log_softmax(actual)
    own_score = np.take_along_axis(actual, expected.argmax(-1)[..., None], -1)
    measures = {
        "cosine=0": np.vdot(actual, expected) / np.linalg.norm(actual) / np.linalg.norm(expected),
        "psnr=0": 10 * np.log10(np.max(expected**2) / np.mean((actual - expected) ** 2)),
        "top1=0": np.mean(actual.argmax(-1) == expected.argmax(-1)),
        "y:top1@1=0": np.mean(actual.argmax(1) == expected.argmax(1)),
        "y:top2=0": np.mean((actual > own_score).sum(-1) < 2),
        "kl=9": np.mean((np.exp(p) * (p - q)).sum(-1)),
        "perplexity=9": np.exp(np.take_along_axis((p - q)[:, :-1], tokens[:, 1:, None], -1).mean()),
    }
    report = judged(actual, expected, *(f"--gate={gate}" for gate in measures), tokens=tokens)
    values = [gate["value"] for gate in report["outputs"][0]["gates"]]
    assert values == pytest.approx(list(measures.values()), rel=1e-4)


def test_a_gate_takes_the_place_of_the_usual_test(judged):
    expected = random_floats(30, 10)
    judged(2 * expected, expected, status=3)
    judged(2 * expected, expected, "--gate", "y:top1=1")
    report = judged(expected + 0.01 * random_floats(30, 10, seed=1), expected, "--gate", "psnr=60", status=3)
    assert "asks for at least 60" in report["outputs"][0]["fault"]


def test_no_gate_excuses_a_nan(judged):
    expected = random_floats(30, 10)
    actual = expected.copy()
    actual[3, expected[3].argmin()] = np.nan
    judged(actual, expected, "--gate", "top5=0.1", status=3)


def test_boxes_match_in_any_order_and_across_a_tie(judged):
    expected = detections()
    expected[0, 4:, 0] = [0.251, 0.249, 0.2, 0.2, 0.1]
    actual = expected[..., ::-1].copy()
    actual[0, 4:6, -1] = [0.249, 0.251]
    actual[:, :2] += 2
    assert gate_of(judged(actual, expected, "--gate", "boxes=1")) == 1

    moved = expected.copy()
    moved[:, 0, :10] += 40
    confident = (expected[0, 4:] >= 0.25).sum(0)
    share = gate_of(judged(moved, expected, "--gate", "boxes=0.9", status=3))
    assert share == pytest.approx(confident[10:].sum() / confident.sum())


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ("top1", "OUTPUT:MEASURE=NUMBER"),
        ("z:top1=0.9", '"z"'),
        ("cosin=0.9", "cosine"),
        ("top1=90", "from 0 to 1"),
        ("top10=0.9", "too few classes"),
        ("perplexity=0.12", "ratio"),
        ("perplexity=1.1", "use kl"),
        ("boxes@ssd=0.9", "yolov8"),
    ],
)
def test_a_wrong_gate_is_explained(graphmill, onnx_model, gate, message):
    model = onnx_model("g (float[2,8] x) => (float[2,8] y) { y = Relu(x) }")
    assert message in graphmill("convert", model, "--verify", "--gate", gate, status=2).stderr


def test_a_manifest_sets_gates(graphmill, onnx_model, tmp_path):
    onnx_model("g (float[20,8] x) => (float[20,8] y) { y = Tanh(x) }")
    for limit, status in ((40, 0), (140, 3)):
        job = {"model": "model.onnx", "verify": True, "gate": [f"y:psnr={limit}"]}
        (tmp_path / "manifest.json").write_text(json.dumps({"jobs": [job]}))
        graphmill("batch", "manifest.json", status=status)


def test_a_failure_names_the_layer_and_a_way_out_that_works(graphmill, onnx_model, tmp_path):
    """One huge value, which meets only zeros, takes all the codes of the second layer."""
    weights = {name: random_floats(64, 64, seed=seed) / 8 for seed, name in enumerate(("w1", "w2", "w3"))}
    weights["w1"][:, 0], weights["w2"][0] = 0, 100
    body = "a = MatMul(x, w1) b = Tanh(a) c = MatMul(b, w2) d = Tanh(c) y = MatMul(d, w3)"
    words = "convert", onnx_model(f"g (float[8,64] x) => (float[8,64] y) {{ {body} }}", **weights), "--verify"
    graphmill(*words, "--compress", "int8", "--report", "report.json", status=3)
    found = json.loads((tmp_path / "report.json").read_text())["verification"]
    assert [layer["name"] for layer in found["layers"]] == ["c"]
    assert found["advice"].endswith("--pass-option linear_quantize_weights.exclude='c'")
    graphmill(*words, "--compress", "int8", "--pass-option", "linear_quantize_weights.exclude=c")


def test_a_failure_blames_only_layers_that_lead_to_it(graphmill, onnx_model, tmp_path):
    """Both layers are ruined, and the second worse, but a gate lets its output pass."""
    weights = {name: random_floats(64, 64, seed=seed) for seed, name in enumerate(("w1", "w2"))}
    weights["w2"] **= 5
    model = onnx_model(
        "g (float[8,64] x) => (float[8,64] y, float[8,64] z) { y = MatMul(x, w1) z = MatMul(x, w2) }", **weights
    )
    flags = "--compress", "palette1", "--verify", "--gate", "z:cosine=0", "--report", "report.json"
    graphmill("convert", model, *flags, status=3)
    found = json.loads((tmp_path / "report.json").read_text())["verification"]
    assert [layer["name"] for layer in found["layers"]] == ["y"]


def test_the_largest_size_is_tried_where_that_is_affordable(graphmill, tmp_path):
    head = "g (float[n,4] x) => (float[n,4] y)"
    write_onnx(tmp_path / "source.onnx", head + "{ y = Identity(x) }")
    body = "{ n = Shape<end=1>(x) fits = Less(n, limit) factor = Cast<to=1>(fits) y = Mul(x, factor) }"
    write_onnx(tmp_path / "short.onnx", head + body, limit=np.int64(300))
    graphmill("verify", "source.onnx", "short.onnx", "--dim", "n=1..299")
    assert "n=300" in graphmill("verify", "source.onnx", "short.onnx", "--dim", "n=1..300", status=3).stdout
    done = graphmill("verify", "source.onnx", "source.onnx", "--dim", "n=1..2000000000")
    assert "no input was made up at n=2000000000" in done.stdout
