"""Float16 packages in the judge, against onnxruntime."""

import numpy as np

from harness import assert_close, onnxruntime_outputs, random_floats


def test_fully_masked_rows_stay_uniform_whatever_the_scores(graphmill, onnx_model, judge):
    model = onnx_model("""g (float[2,4] x, int64[2,4] keep) => (float[2,4] y)
        <float one = {1}, float low = {-3.4e38}> {
        k = Cast<to=1>(keep)  drop = Sub(one, k)  mask = Mul(drop, low)
        masked = Add(x, mask)  y = Softmax(masked) }""")
    inputs = {"x": 100 * random_floats(2, 4), "keep": np.array([[0, 0, 0, 0], [1, 0, 1, 1]])}
    assert_close(judge.predict(graphmill.convert(model, "out.mlpackage"), inputs), onnxruntime_outputs(model, inputs))


def test_a_mask_whose_length_has_its_own_name_needs_no_float32(graphmill, onnx_model, judge, tmp_path):
    model = onnx_model("""g (float[2,keys] x, int64[2,total] keep) => (float[2,n] y)
        <float zero = {0}, float low = {-3.4e38}> {
        visible = Cast<to=9>(keep)  mask = Where(visible, zero, low)  scores = Relu(x)
        masked = Add(scores, mask)  y = Softmax(masked) }""")
    log = graphmill("convert", model, "-o", "out.mlpackage", "--dim", "keys=1..8", "--dim", "total=1..8").stderr
    assert "a mask" not in log
    inputs = {"x": random_floats(2, 4), "keep": np.array([[0, 0, 0, 0], [1, 0, 1, 1]])}
    assert_close(judge.predict(tmp_path / "out.mlpackage", inputs), onnxruntime_outputs(model, inputs), 2e-3)


def test_the_angle_of_sums_that_cancel_is_a_number(graphmill, onnx_model, judge):
    """In float16 all three samples are 1, and both of their differences 0."""
    model = onnx_model(
        "g (float[1,3] x) => (float[1,1] y) { a = MatMul(x, u) b = MatMul(x, v) r = Div(a, b) y = Atan(r) }",
        u=np.float32([[-1], [1], [0]]),
        v=np.float32([[-1], [0], [1]]),
    )
    inputs = {"x": np.float32([[1, 1 + 2**-13, 1 + 2**-12]])}
    assert_close(judge.predict(graphmill.convert(model, "out.mlpackage"), inputs), {"y": np.arctan([[0.5]])}, 2e-3)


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
    assert (tmp_path / "out.mlpackage/Data/com.apple.CoreML/weights/weight.bin").stat().st_size < 64 * 64 * (
        7 * 2 + 4
    ) + 4096
