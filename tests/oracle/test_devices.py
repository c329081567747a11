"""Float16 packages: ranges that can be known, weights that must not grow, and forms that devices do badly."""

import numpy as np
import pytest

from harness import BINARY, assert_close, onnxruntime_outputs, random_floats

HEADS = "float[1,2,4,8] q, float[1,2,4,8] k, float[1,2,4,8] v"
QKV = {name: random_floats(1, 2, 4, 8, seed=seed) for seed, name in enumerate("qkv")}
BYTES = np.random.default_rng(0).integers(0, 256, (512, 64)).astype(np.uint8)


def size_of(path):
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


@pytest.fixture
def check(graphmill, judge, tmp_path):
    """Converts at the default precision and compares with onnxruntime. Gives the package and its traps."""
    from device_traps import count_traps

    def convert_and_compare(model, inputs, *flags, tolerance=1e-2):
        path = tmp_path / "out.mlpackage"
        traps = count_traps(str(BINARY), model, list(flags), path)
        package = judge.load(path)
        assert_close(package.predict(inputs), onnxruntime_outputs(model, inputs), tolerance)
        return package, dict(traps)

    return convert_and_compare


@pytest.mark.parametrize("target", ["iOS17", "iOS18"])
def test_the_probes_have_no_trap(onnx_model, tmp_path, target):
    from device_traps import PROBES, count_traps

    for name, text in PROBES.items():
        traps = count_traps(
            str(BINARY), onnx_model(f"g {text}", opset=23), ["--target", target], tmp_path / "m.mlpackage"
        )
        assert not traps, name


@pytest.mark.parametrize(
    "masking",
    [
        "f = Cast<to=1>(keep)  d = Sub(one, f)  m = Mul(d, lowest)  s = Add(x, m)",
        "f = Cast<to=1>(keep)  d = Sub(one, f)  m = Mul(d, mild)  s = Add(x, m)",
        "b = Cast<to=9>(keep)  m = Where(b, one, lowest)  s = Add(m, x)",
        "b = Cast<to=9>(keep)  s = Where(b, x, lowest)",
        "b = Cast<to=9>(keep)  m = Where(b, one, lowest)  t = Transpose(m)  s = Add(x, t)",
        "f = Cast<to=1>(keep)  d = Add(f, one)  m = Mul(d, mild)  s = Add(x, m)",
    ],
)
def test_masked_softmax_is_float16_and_keeps_every_row(check, onnx_model, masking):
    model = onnx_model(f"""g (float[3,3] q, float[3,3] k, int32[3,3] keep) => (float[3,3] y)
        <float one = {{1}}, float lowest = {{-3.4e38}}, float mild = {{-10000}}> {{
        x = MatMul(q, k)  {masking}  y = Softmax(s) }}""")
    keep = np.array([[0, 0, 0], [0, 1, 1], [0, 1, 0]], np.int32)
    assert check(model, {"q": random_floats(3, 3), "k": random_floats(3, 3, seed=1), "keep": keep})[1] == {}


def test_a_test_for_nan_still_finds_the_hidden_row(check, onnx_model):
    text = """g (float[2,2] x, bool[2,2] keep) => (float[2,2] y) <float zero = {0}> {
        s = Where(keep, x, fill)  p = Softmax(s)  bad = IsNaN(p)  y = Where(bad, zero, p) }"""
    check(onnx_model(text, fill=np.float32(-np.inf)), {"x": random_floats(2, 2), "keep": np.tri(2, k=-1, dtype=bool)})


@pytest.mark.parametrize("output", [None, "out.onnx", "out.mlpackage"])
def test_a_query_that_sees_no_key_gives_zeros(graphmill, onnx_model, judge, output):
    text = f"g ({HEADS}, bool[4,4] keep) => (float[1,2,4,8] y) {{ y = Attention<is_causal=1>(q, k, v, keep) }}"
    model, inputs = onnx_model(text, opset=23), QKV | {"keep": np.tile([False, True, True, True], (4, 1))}
    weights = np.exp(QKV["q"] @ QKV["k"].swapaxes(2, 3) / np.sqrt(8)) * np.tril(inputs["keep"])
    expected = weights / np.maximum(weights.sum(-1, keepdims=True), 1e-30) @ QKV["v"]
    run = {None: graphmill.run, "out.onnx": onnxruntime_outputs, "out.mlpackage": judge.predict}[output]
    assert_close(run(graphmill.convert(model, output) if output else model, inputs), {"y": expected}, 1e-2)


@pytest.mark.parametrize("size", [0.01, 10_000])
def test_rms_norm_is_float16_at_any_size(check, onnx_model, size):
    text = "g (float[2,16] x) => (float[2,16] y) { y = RMSNormalization(x, gamma) }"
    model = onnx_model(text, opset=23, gamma=random_floats(16))
    assert check(model, {"x": size * (random_floats(2, 16) + 1)})[1] == {}


def test_softplus_keeps_its_digits_for_a_logarithm(check, onnx_model):
    text = "g (float[4] x) => (float[4] y) { s = Softplus(x)  y = Log(s) }"
    check(onnx_model(text), {"x": np.array([-12, -8, 0, 30], np.float32)})


@pytest.mark.parametrize(("kind", "dtype"), [("float", np.float32), ("int32", np.int32)])
def test_powers_of_two(check, onnx_model, kind, dtype):
    model = onnx_model(f"g ({kind}[3] x) => ({kind}[2,3] y) {{ y = Pow(two, x) }}", two=np.full((2, 1), 2, dtype))
    package, _ = check(model, {"x": np.array([0, 3, 20], dtype)})
    assert package.op_counts["pow"] == 0


@pytest.mark.parametrize("index", [0, 1, -1, -2])
def test_one_token_of_a_flexible_sequence(check, onnx_model, index):
    text = f"g (float[1,n,4] x) => (float[1,4] y) <int64 i = {{{index}}}> {{ r = Relu(x)  y = Gather<axis=1>(r, i) }}"
    assert check(onnx_model(text), {"x": random_floats(1, 5, 4)}, "--dim", "n=2..8")[1] == {}


def test_layer_norm_with_only_a_bias(check, onnx_model):
    text = "g (float[2,4] x) => (float[2,4] y) <float[4] g = {1,1,1,1}> { y = LayerNormalization(x, g, b) }"
    spelled = """g (float[2,4] x) => (float[2,4] y) <float e = {0.01}> {
        m = ReduceMean<axes=[-1]>(x)  c = Sub(x, m)  s = Mul(c, c)  v = ReduceMean<axes=[-1]>(s)
        p = Add(v, e)  r = Sqrt(p)  u = Div(c, r)  y = Add(u, b) }"""
    for each in (text, spelled):
        package, _ = check(onnx_model(each, b=random_floats(4)), {"x": random_floats(2, 4)})
        assert package.op_counts["layer_norm"] == 1


def test_a_quantised_network_is_float16(check, onnx_model):
    text = """g (float[4,64] x) => (float[4,64] y) <float s = {0.03}, float t = {0.001}, int8 z = {0}> {
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  w = DequantizeLinear(bytes, t)
        h = MatMul(d, w)  r = QuantizeLinear(h, s, z)  y = DequantizeLinear(r, s, z) }"""
    package, traps = check(
        onnx_model(text, bytes=BYTES[:64].view(np.int8)), {"x": random_floats(4, 64)}, tolerance=2e-2
    )
    assert (traps, package.op_counts["linear"], package.op_counts["quantize"]) == ({}, 1, 2)


@pytest.mark.parametrize(
    "scaling",
    ["both = Mul(s, t)  y = Mul(f, both)", "half = Mul(f, t)  y = Mul(half, s)", "half = Mul(f, s)  y = Mul(half, t)"],
)
def test_integer_sums_are_scaled_before_they_are_narrowed(check, onnx_model, scaling):
    text = f"""g (float[4,64] x) => (float[4,64] y) <float t = {{0.0001}}, uint8 z = {{3}}> {{
        h = MatMul(x, first)  q, s, p = DynamicQuantizeLinear(h)  sums = MatMulInteger(q, w, p, z)
        f = Cast<to=1>(sums)  {scaling} }}"""
    model = onnx_model(text, first=np.eye(64, dtype=np.float32), w=BYTES[:64])
    check(model, {"x": np.abs(random_floats(4, 64))})


def test_a_spectrogram_of_samples(check, onnx_model):
    text = """g (float[1,64] x) => (float[1,2] y) {
        windowed = Mul(x, window)  sums = MatMul(windowed, basis)  power = Mul(sums, sums)  y = Log(power) }"""
    wave = np.cos(np.outer(np.arange(64), [0.3, 0.35])).astype(np.float32)
    check(onnx_model(text, window=np.hanning(64).astype(np.float32), basis=wave), {"x": 20_000 * wave.T[:1]})


@pytest.mark.parametrize(
    ("kind", "dtype", "largest", "flags"),
    [("int16", np.int16, 2000, []), ("float", np.float32, 100_000, ["--range", "x=0..100000"])],
)
def test_a_known_range_protects_the_first_layer(check, onnx_model, kind, dtype, largest, flags):
    text = f"g ({kind}[1,64] x) => (float[1,64] y) {{ f = Cast<to=1>(x)  h = MatMul(f, w)  y = Relu(h) }}"
    model = onnx_model(text, w=np.abs(random_floats(64, 64)))
    check(model, {"x": np.full((1, 64), largest, dtype)}, *flags)


@pytest.mark.parametrize(
    ("text", "x"),
    [
        (
            "<float16[2,2] w = {3072, 4096, 3072, 37376}, float16 d = {29696}> { p = MatMul(x, w)  y = Div(p, d) }",
            2**14,
        ),
        (
            "<float16[2,2] w = {15360, 0, 0, 15360}, float16[2] b = {58318, 58322}, float16 f = {22080}>"
            "{ c = Gemm(x, w, b)  y = Mul(c, f) }",
            1000,
        ),
    ],
    ids=["a weight would be flushed", "a bias would overflow"],
)
def test_no_factor_is_folded_past_float16(check, onnx_model, text, x):
    """ONNX's text gives a float16 by its bits."""
    check(onnx_model(f"g (float16[1,2] x) => (float16[1,2] y) {text}"), {"x": np.full((1, 2), x, np.float16)})


def test_a_channel_with_a_small_gamma_keeps_its_digits(graphmill, onnx_model, judge):
    text = """g (float[16,8] x) => (float[16,2] y)
        <float[2] gamma = {1, 0.00001}, float[2] zero = {0, 0}, float[2] one = {1, 1}> {
        h = MatMul(x, w)  y = BatchNormalization(h, gamma, zero, zero, one) }"""
    model, inputs = onnx_model(text, w=0.02 * random_floats(8, 2)), {"x": 500 * random_floats(16, 8)}
    got = judge.predict(graphmill.convert(model, "out.mlpackage"), inputs)["y"]
    assert_close({"y": 1e5 * got[:, 1]}, {"y": 1e5 * onnxruntime_outputs(model, inputs)["y"][:, 1]}, 1e-2)


def test_rounding_by_a_large_term_stays(graphmill, onnx_model):
    text = """g (float[4,4] x) => (float[4,4] y) <float large = {12582912}> {
        h = MatMul(x, w)  up = Add(h, large)  y = Sub(up, large) }"""
    x, w = random_floats(4, 4), random_floats(4, 4, seed=1)
    written = graphmill.convert(onnx_model(text, w=w), "out.onnx")
    np.testing.assert_array_equal(onnxruntime_outputs(written, {"x": x})["y"], np.round(x @ w))


@pytest.mark.parametrize(("output", "width"), [("out.onnx", 4), ("out.mlpackage", 2)])
def test_a_tied_table_is_stored_once(graphmill, onnx_model, judge, output, width):
    text = """g (int32[1,3] ids) => (float[1,3,512] y) {
        h = Gather(table, ids)  turned = Transpose(table)  y = MatMul(h, turned) }"""
    model, inputs = onnx_model(text, table=random_floats(512, 64)), {"ids": np.array([[1, 7, 500]], np.int32)}
    written = graphmill.convert(model, output)
    run = onnxruntime_outputs if output == "out.onnx" else judge.predict
    assert_close(run(written, inputs), onnxruntime_outputs(model, inputs), 1e-2)
    assert size_of(written) < 1.2 * width * 512 * 64


@pytest.mark.parametrize("reading", ["y = DequantizeLinear(rows, s)", "f = Cast<to=1>(rows)  y = Mul(f, s)"])
def test_a_table_of_bytes_stays_bytes(check, onnx_model, tmp_path, reading):
    text = f"g (int32[3] ids) => (float[3,64] y) <float s = {{0.01}}> {{ rows = Gather(table, ids)  {reading} }}"
    check(onnx_model(text, table=BYTES), {"ids": np.array([1, 7, 500], np.int32)})
    assert size_of(tmp_path / "out.mlpackage") < 1.2 * BYTES.size


def test_expanding_a_weight_is_announced(graphmill, onnx_model):
    model = onnx_model("g (float[1,64] x) => (float[1,64] y) { y = MatMul(x, w) }", w=random_floats(64, 64))
    small = graphmill.convert(model, "small.mlpackage", "--target", "iOS18", "--compress", "int4")
    assert "full size: Core ML has weights in blocks" in graphmill("convert", small, "-o", "a.mlpackage").stderr
    assert "full size" not in graphmill("convert", small, "-o", "b.mlpackage", "--target", "iOS18").stderr


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        (["--compress", "palette5"], "as large as palette6"),
        (["--compress", "int8", "--pass-option", "linear_quantize_weights.exclude=head"], 'exclude: "head" matches'),
        (["--compress", "int8", "--pass-option", "linear_quantize_weights.include=head"], 'include: "head" matches'),
    ],
)
def test_compression_says_what_it_cannot_obey(graphmill, onnx_model, flags, warning):
    model = onnx_model("g (float[1,64] x) => (float[1,64] y) { y = MatMul(x, w) }", w=random_floats(64, 64))
    assert warning in graphmill("convert", model, "-o", "out.mlpackage", *flags).stderr


def test_int8_ports_warn_and_can_be_widened(graphmill, onnx_model, judge, tmp_path):
    model = onnx_model("g (int8[3] x) => (int8[3] y) { y = Add(x, x) }")
    assert "--int32-ports" in graphmill("convert", model, "-o", "a.mlpackage", "--target", "iOS26").stderr
    package = graphmill.convert(model, "b.mlpackage", "--target", "iOS26", "--int32-ports")
    got = judge.predict(package, {"x": np.array([1, -3, 100], np.int32)})["y"]
    np.testing.assert_array_equal(got, np.array([2, -6, -56], np.int32), strict=True)
