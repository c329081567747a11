"""Compressed packages in the judge, against onnxruntime, numpy and coremltools."""

import json

import numpy as np
import pytest

from harness import onnxruntime_outputs, random_floats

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


@pytest.fixture
def steps(tmp_path):
    """The flags that run these passes in turn, each with its options."""

    def flags(**passes):
        pairs = zip(["add_fp16_cast", *passes], passes, strict=False)
        insert = [{"pass": name, "after": before, "options": passes[name]} for before, name in pairs]
        (tmp_path / "steps.json").write_text(json.dumps({"insert": insert}))
        return "--pipeline", "steps.json", "--target", "iOS18", "--verify", "--gate", "cosine=0.5"

    return flags


@pytest.mark.parametrize(
    ("second", "settings", "bits", "error"),
    [
        ("linear_quantize_weights", {}, 8, 0.01),
        ("linear_quantize_weights", {"dtype": "uint4", "mode": "linear", "granularity": "per_block"}, 4, 0.1),
        ("palettize_weights", {"nbits": 4}, 4, 0.1),
        ("palettize_weights", {"nbits": 4, "lut_dtype": "int8", "enable_per_channel_scale": True}, 4, 0.1),
    ],
)
def test_a_pruned_weight_stays_sparse_in_fewer_bits(stored, steps, second, settings, bits, error):
    pruned = np.where(np.abs(WEIGHT) <= np.quantile(np.abs(WEIGHT), 0.75, method="inverted_cdf"), 0, WEIGHT)
    passes = {"prune_weights": {"target_sparsity": 0.75}, second: settings | {"joint_compression": True}}
    weight, size = stored(*steps(**passes))
    assert not weight[pruned == 0].any()
    assert np.linalg.norm(weight - pruned) < error * np.linalg.norm(pruned)
    assert size < 1 + bits / 4 + 0.7


def test_a_table_of_integers_has_evenly_spaced_choices(stored, steps):
    weight, _ = stored(*steps(palettize_weights={"nbits": 4, "lut_dtype": "int8"}))
    entries = np.unique(weight)
    codes = 127 * entries / np.abs(entries).max()
    assert len(entries) == 16
    assert min(np.abs(x - x.round()).max() for x in (codes, codes * 126 / 127)) < 0.1
    assert error_of(weight) < 1.02 * error_of(stored("--compress", "palette4")[0])


@pytest.mark.parametrize("output", ["again.mlpackage", "again.mlmodel"])
def test_a_package_whose_table_is_compressed_converts_again(graphmill, stored, steps, output):
    weight, _ = stored(*steps(palettize_weights={"nbits": 4, "lut_dtype": "int8"}))
    again = graphmill.convert("out.mlpackage", output)
    np.testing.assert_allclose(graphmill.run(again, {"x": np.eye(ROWS, dtype=np.float32)})["y"], weight, atol=2e-3)


def test_scales_fit_a_table_to_each_channel(stored, steps):
    """Lloyd and Max's quantiser of a normal distribution errs by 0.343 of its deviation at 2 bits."""
    weight, bits = stored(*steps(palettize_weights={"nbits": 2, "enable_per_channel_scale": True}))
    errors = np.linalg.norm(weight - WEIGHT, axis=0) / np.linalg.norm(WEIGHT, axis=0)
    assert errors == pytest.approx(0.343, abs=0.06)
    assert bits < 2.3


def test_a_vector_palette_is_as_good_as_scipys_clustering(stored, steps):
    from scipy.cluster.vq import kmeans2

    weight, bits = stored(*steps(palettize_weights={"nbits": 4, "cluster_dim": 2}))
    centres, labels = kmeans2(WEIGHT.reshape(-1, 2), 16, iter=30, minit="++", seed=0)
    assert len(np.unique(weight.reshape(-1, 2), axis=0)) == 16
    assert error_of(weight) < 1.03 * error_of(centres[labels].reshape(WEIGHT.shape))
    assert bits < 2.1


@pytest.mark.parametrize(
    "settings",
    [
        {"n_m_ratio": "2:4"},
        {"n_m_ratio": "3:5", "dim": 0},
        {"target_sparsity": 0.5, "block_size": 4},
        {"target_sparsity": 0.25, "block_size": 8, "dim": 1},
    ],
)
def test_structured_pruning_takes_what_coremltools_takes(stored, steps, settings):
    from coremltools.optimize.coreml._quantization_passes import prune_weights

    source = np.random.default_rng(0).permutation(ROWS * COLUMNS).reshape(ROWS, COLUMNS).astype(np.float32) - 7e4
    if ratio := settings.get("n_m_ratio"):
        sparse = prune_weights.compress_by_nm_sparsity(source.T, (*map(int, ratio.split(":")),), settings.get("dim", 1))
    else:
        sparse = prune_weights.compress_by_magnitude(
            source.T, settings["target_sparsity"], settings["block_size"], settings.get("dim", 0)
        )
    weight, _ = stored(*steps(prune_weights=settings), "--precision", "float32", weight=source)
    assert np.mean(weight != prune_weights.decompress(sparse).T) < 1e-3  # ties
