"""Float16 and compressed packages in the judge, against onnxruntime, numpy and coremltools."""

import numpy as np
import pytest

from harness import assert_close, onnxruntime_outputs, random_floats

# Wide enough for a weight to take several chunks, which end in the middle of its rows.
ROWS, COLUMNS = 352, 416
PRODUCT = f"g (float[{ROWS},{ROWS}] x) => (float[{ROWS},{COLUMNS}] y) {{ y = MatMul(x, w) }}"
WEIGHT = (random_floats(ROWS, COLUMNS) * np.linspace(0.1, 1, COLUMNS)).astype(np.float16).astype(np.float32)


def options(name, **values):
    return [word for key, value in values.items() for word in ("--pass-option", f"{name}.{key}={value}")]


def size_of(package):
    return (package / "Data/com.apple.CoreML/weights/weight.bin").stat().st_size


def error_of(weight):
    return np.linalg.norm(weight - WEIGHT)


@pytest.fixture
def stored(graphmill, onnx_model, judge):
    """Converts x @ weight. Gives the weight as the judge sees it, and the bits that each element takes."""

    def convert(*flags, weight=WEIGHT):
        package = graphmill.convert(onnx_model(PRODUCT, w=weight), "out.mlpackage", *flags)
        return judge.predict(package, {"x": np.eye(ROWS, dtype=np.float32)})["y"], 8 * size_of(package) / weight.size

    return convert


def test_fully_masked_rows_stay_uniform_whatever_the_scores(graphmill, onnx_model, judge):
    model = onnx_model("""g (float[2,4] x, int64[2,4] keep) => (float[2,4] y)
        <float one = {1}, float low = {-3.4e38}> {
        k = Cast<to=1>(keep)  drop = Sub(one, k)  mask = Mul(drop, low)
        masked = Add(x, mask)  y = Softmax(masked) }""")
    inputs = {"x": 100 * random_floats(2, 4), "keep": np.array([[0, 0, 0, 0], [1, 0, 1, 1]])}
    assert_close(judge.predict(graphmill.convert(model, "out.mlpackage"), inputs), onnxruntime_outputs(model, inputs))


def test_calibration_keeps_just_the_layers_that_overflow(graphmill, onnx_model, judge, tmp_path):
    weights = {f"w{i}": random_floats(64, 64, seed=i) * gain for i, gain in enumerate([0.18] * 6 + [100, 100])}
    layers = "".join(f"p{i} = MatMul(h{i}, w{i})  h{i + 1} = Relu(p{i})\n" for i in range(8))
    model = onnx_model(
        f"g (float[4,64] h0) => (float[4,64] y) {{ {layers} y = LayerNormalization(h8, gamma) }}",
        gamma=np.ones(64, np.float32),
        **weights,
    )
    np.savez(tmp_path / "data.npz", h0=random_floats(4, 64, seed=1).astype(np.float64))
    inputs = {"h0": 1.5 * random_floats(4, 64)}
    with np.errstate(all="ignore"):
        assert not np.isfinite(judge.predict(graphmill.convert(model, "plain.mlpackage"), inputs)["y"]).all()

    log = graphmill("convert", model, "-o", "out.mlpackage", "--calibrate", "data.npz", "--verify").stderr
    assert "large values" in log
    assert_close(judge.predict(tmp_path / "out.mlpackage", inputs), onnxruntime_outputs(model, inputs), 2e-2)
    assert size_of(tmp_path / "out.mlpackage") < 64 * 64 * (7 * 2 + 4) + 4096


@pytest.mark.parametrize("flags", [[], ["--compress", "palette8"]])
def test_a_weight_past_the_range_is_found_deep_inside(stored, flags):
    weight = WEIGHT.copy()
    weight[300, 400] = 1e6
    found = stored(*flags, weight=weight)[0]
    assert found[300, 400] == pytest.approx(1e6, rel=2**-11)
    found[300, 400] = WEIGHT[300, 400]
    assert error_of(found) <= (0.01 * np.linalg.norm(WEIGHT) if flags else 0)


@pytest.mark.parametrize(
    ("scheme", "target", "settings", "shape", "axes", "steps"),
    [
        ("int8", "iOS16", {}, (ROWS, COLUMNS), 0, 127),
        ("int8", "iOS17", {"dtype": "uint8", "granularity": "per_tensor"}, (ROWS, COLUMNS), (0, 1), 127),
        ("int4", "iOS18", {}, (-1, 32, COLUMNS), 1, 7),
    ],
)
def test_linear_quantisation_is_within_half_a_step(stored, scheme, target, settings, shape, axes, steps):
    weight, bits = stored("--compress", scheme, "--target", target, *options("linear_quantize_weights", **settings))
    step = np.abs(WEIGHT.reshape(shape)).max(axes, keepdims=True) / steps
    assert (np.abs(weight - WEIGHT).reshape(shape) <= step / 2 + step * steps * 2**-10).all()
    assert bits < int(scheme[-1]) + 0.6


def test_zero_points_spend_no_codes_on_values_that_are_not_there(stored):
    flags = options("linear_quantize_weights", mode="linear")
    weight, _ = stored("--compress", "int4", "--target", "iOS18", *flags, weight=np.abs(WEIGHT))
    blocks = np.abs(WEIGHT).reshape(-1, 32, COLUMNS)
    assert (np.abs(weight.reshape(blocks.shape) - blocks) <= blocks.max(1, keepdims=True) / 15 * 0.51).all()


@pytest.mark.parametrize(("nbits", "target"), [(1, "iOS16"), (3, "iOS18"), (6, "iOS17"), (8, "iOS18")])
def test_palettes_are_as_good_as_the_best(stored, nbits, target):
    from coremltools._deps import _kmeans1d

    values, counts = np.unique(WEIGHT, return_counts=True)
    best = _kmeans1d.cluster(values, 2**nbits, weights=counts)
    least_error = np.sqrt(counts @ (values - np.array(best.centroids)[best.clusters]) ** 2)
    weight, bits = stored("--compress", f"palette{nbits}", "--target", target)
    assert len(np.unique(weight)) <= 2**nbits
    assert error_of(weight) < 1.02 * least_error
    assert bits < nbits + 0.1


def test_a_palette_for_each_group_is_closer(stored):
    flags = ["--compress", "palette2", "--target", "iOS18"]
    grouped, _ = stored(*flags, *options("palettize_weights", granularity="per_grouped_channel"))
    assert {len(np.unique(group)) for group in np.split(grouped, COLUMNS // 32, 1)} == {4}
    assert error_of(grouped) < 0.9 * error_of(stored(*flags)[0])


@pytest.mark.parametrize(
    ("pipeline", "target", "source", "most_bits"),
    [
        ("default_palettization", "iOS17", np.round(WEIGHT).clip(-2, 2), 4.1),  # 3 bits would need iOS18
        ("default_palettization", "iOS17", WEIGHT, 16.1),
        ("default_sparsification", "iOS16", WEIGHT * (random_floats(ROWS, COLUMNS, seed=1) > 0.1), 8.5),
        ("default_sparsification", "iOS18", WEIGHT * (WEIGHT > 1), 2.1),
    ],
)
def test_the_pipelines_lose_nothing(stored, pipeline, target, source, most_bits):
    weight, bits = stored("--pipeline", pipeline, "--target", target, weight=source)
    np.testing.assert_array_equal(weight, source)
    assert bits < most_bits


def test_pruning_takes_the_smallest(stored):
    weight, _ = stored("--pipeline", "default_sparsification", *options("prune_weights", target_sparsity=0.3))
    threshold = np.quantile(np.abs(WEIGHT), 0.3, method="inverted_cdf")
    np.testing.assert_array_equal(weight, np.where(np.abs(WEIGHT) <= threshold, 0, WEIGHT))


@pytest.mark.parametrize(
    ("scheme", "target", "needed"),
    [("int8", "iOS15", "iOS16"), ("int4", "iOS17", "iOS18"), ("palette3", "iOS17", "iOS18")],
)
def test_a_refusal_names_the_target(graphmill, onnx_model, scheme, target, needed):
    done = graphmill("convert", onnx_model(PRODUCT, w=WEIGHT), "--compress", scheme, "--target", target, status=1)
    assert f"--target {needed}" in done.stderr


@pytest.mark.parametrize(
    ("scheme", "most_bits", "error"), [("int8", 8.2, 0.01), ("int4", 5.1, 0.11), ("palette4", 32.1, 0.13)]
)
def test_onnx_gets_the_compressed_values(graphmill, onnx_model, scheme, most_bits, error):
    path = graphmill.convert(onnx_model(PRODUCT, opset=21, w=WEIGHT), "out.onnx", "--compress", scheme)
    weight = onnxruntime_outputs(path, {"x": np.eye(ROWS, dtype=np.float32)})["y"]
    assert 0 < error_of(weight) < error * np.linalg.norm(WEIGHT)
    assert 8 * path.stat().st_size / WEIGHT.size < most_bits
