"""Compression that learns from data, in the judge: compensated rounding, a size budget and int8 activations."""

import json
import re

import numpy as np
import pytest

from harness import onnxruntime_outputs, random_floats

SIZE = 96
LAYER = f"g (float[n,{SIZE}] x) => (float[n,{SIZE}] y) {{ y = MatMul(x, w) }}"
# The second branch hardly counts, though its weight is like the first's.
BRANCHES = f"""g (float[1,{SIZE}] x) => (float[1,{SIZE}] y) <float little = {{0.01}}> {{
    a = MatMul(x, loud)  b = MatMul(x, faint)  c = Tanh(b)  d = Mul(c, little)  y = Add(a, d) }}"""
NETWORK = """g (float[1,8,10,10] x) => (float[1,32,4,4] y) {
    a = Conv<pads=[1,1,1,1]>(x, first)  b = Relu(a)  c = Conv<group=2>(b, second)
    y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(c) }"""


def correlated(count, seed):
    """Inputs as real layers get them: a few directions hold most of their variance."""
    return random_floats(count, SIZE, seed=seed) @ (random_floats(SIZE, SIZE) / np.arange(1, SIZE + 1)[:, None])


def files_of(package):
    return {path.relative_to(package): path.read_bytes() for path in package.rglob("*") if path.is_file()}


def gptq(weight, inputs):
    """Algorithm 1 of Frantar et al. (2022), strongest input first, with a scale for each output."""
    step, order = np.abs(weight).max(0) / 7, np.argsort(-(inputs**2).sum(0))
    hessian = inputs[:, order].T @ inputs[:, order]
    upper = np.linalg.cholesky(np.linalg.inv(hessian + 0.01 * hessian.diagonal().mean() * np.eye(SIZE))).T
    rows = weight[order].astype(float)
    for i in range(SIZE):
        error = rows[i] - np.clip(np.round(rows[i] / step), -7, 7) * step
        rows[i:] -= np.outer(upper[i, i:] / upper[i, i], error)
    return rows[np.argsort(order)]


@pytest.fixture
def branches(onnx_model, tmp_path):
    np.save(tmp_path / "data.npy", random_floats(40, SIZE))
    return onnx_model(BRANCHES, loud=random_floats(SIZE, SIZE, seed=1), faint=random_floats(SIZE, SIZE, seed=2) / 10)


@pytest.fixture
def network(onnx_model, tmp_path):
    smooth = random_floats(40, 8, 10, 10).cumsum(1).cumsum(2).cumsum(3) / 20
    np.save(tmp_path / "data.npy", smooth[1:])
    model = onnx_model(NETWORK, first=random_floats(32, 8, 3, 3) / 8, second=random_floats(32, 16, 3, 3) / 12)
    return model, {"x": smooth[:1]}


def error_of(judge, package, model, inputs):
    [actual], [expected] = judge.predict(package, inputs).values(), onnxruntime_outputs(model, inputs).values()
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def test_rounding_is_as_good_as_gptq_on_other_data(graphmill, onnx_model, judge, tmp_path):
    weight, data, other = random_floats(SIZE, SIZE, seed=1), correlated(4000, 2), correlated(500, 3)
    np.save(tmp_path / "data.npy", data)
    words = "--compress", "int4", "--block-size", "0", "--target", "iOS18", "--dim", "n=1..4000"
    package = graphmill.convert(onnx_model(LAYER, w=weight), "out.mlpackage", *words, "--calibrate", "data.npy")
    error = np.linalg.norm(judge.predict(package, {"x": other})["y"] - other @ weight)
    assert error < 1.05 * np.linalg.norm(other @ (gptq(weight, data) - weight))


@pytest.mark.parametrize("scheme", ["int4", "palette3"])
def test_data_helps_the_rounding_of_convolutions(graphmill, network, judge, scheme):
    model, inputs = network
    words = "--compress", scheme, "--target", "iOS18"
    plain = graphmill.convert(model, "plain.mlpackage", *words)
    better = graphmill.convert(model, "better.mlpackage", *words, "--calibrate", "data.npy")
    assert error_of(judge, better, model, inputs) < 0.5 * error_of(judge, plain, model, inputs)


def test_the_bytes_go_to_the_weight_that_matters(graphmill, branches, judge, tmp_path):
    words = "--max-size", "16kB", "--calibrate", "data.npy", "--target", "iOS18", "--report", "report.json"
    printed = graphmill("convert", branches, "-o", "out.mlpackage", *words).stdout
    choices = {row["name"]: row for row in json.loads((tmp_path / "report.json").read_text())["choices"]}
    assert sum(map(len, files_of(tmp_path / "out.mlpackage").values())) <= 16_000
    assert choices["loud"]["bytes"] > 2 * choices["faint"]["bytes"]
    assert re.search(rf"loud +{choices['loud']['bytes']} +{choices['loud']['choice']} +[\d.]+%", printed)
    assert error_of(judge, tmp_path / "out.mlpackage", branches, {"x": random_floats(1, SIZE)}) < 0.02


@pytest.mark.parametrize("output", ["out.mlpackage", "out.mlmodel"])
def test_a_refusal_gives_the_least_size_that_works(graphmill, branches, tmp_path, output):
    words = "convert", branches, "-o", output, "--calibrate", "data.npy", "--max-size"
    least = int(re.search(r"\((\d+) bytes\)", graphmill(*words, "1kB", status=1).stderr)[1])
    graphmill(*words, least - 1, status=1)
    assert not (tmp_path / output).exists()
    graphmill(*words, least)


def test_a_model_that_fits_is_left_alone(graphmill, branches):
    fitted = graphmill.convert(branches, "fitted.mlpackage", "--max-size", "1MB")
    weights = "Data/com.apple.CoreML/weights/weight.bin"
    assert (fitted / weights).read_bytes() == (graphmill.convert(branches, "plain.mlpackage") / weights).read_bytes()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--max-size", "16kB"], "--calibrate"),
        (["--max-size", "8 parsecs"], "such as 8MB"),
        (["--max-size", "16kB", "--compress", "int8"], "leave out --compress"),
        (["--quantize-activations"], "--calibrate"),
        (["--save-pipeline", "model.onnx"], "--save-pipeline"),
    ],
)
def test_wrong_flags_are_explained(graphmill, branches, flags, message):
    assert message in graphmill("convert", branches, *flags, status=2).stderr


@pytest.mark.parametrize("flags", [["--max-size", "9kB"], ["--compress", "int8", "--quantize-activations"], []])
def test_a_saved_pipeline_gives_the_same_bytes_without_data(graphmill, network, tmp_path, flags):
    model, _ = network
    first = graphmill.convert(model, "a.mlpackage", *flags, "--calibrate", "data.npy", "--save-pipeline", "saved.json")
    (tmp_path / "data.npy").unlink()
    assert files_of(graphmill.convert(model, "b.mlpackage", "--pipeline", "saved.json")) == files_of(first)


def test_a_saved_calibration_is_not_used_for_other_weights(graphmill, branches, onnx_model):
    graphmill("convert", branches, "--max-size", "16kB", "--calibrate", "data.npy", "--save-pipeline", "saved.json")
    onnx_model(BRANCHES, loud=random_floats(SIZE, SIZE, seed=3), faint=random_floats(SIZE, SIZE, seed=2) / 10)
    assert "--calibrate" in graphmill("convert", branches, "--pipeline", "saved.json", status=2).stderr
    graphmill("convert", branches, "--pipeline", "saved.json", "--calibrate", "data.npy")


def test_activations_go_to_int8_around_each_layer(graphmill, network, judge):
    model, inputs = network
    words = "--compress", "int8", "--quantize-activations", "--calibrate", "data.npy"
    package = graphmill.convert(model, "out.mlpackage", *words, "--verify", "--data", "data.npy")
    ops = json.loads(graphmill("inspect", package, "--json").stdout)["ops"]
    assert ops["quantize"] >= 3
    assert 1e-3 < error_of(judge, package, model, inputs) < 0.05
    assert "--target iOS17" in graphmill("convert", model, *words, "--target", "iOS16", status=1).stderr
