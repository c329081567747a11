import runpy
import sys

import numpy as np
import onnx  # noqa: F401 - it needs a newer C++ library than the one that paddle would load
import paddle
import paddle.inference
import pytest

from cases import compare
from harness import EXAMPLES, onnxruntime_outputs, random_floats
from oracle.code_packages import CodePackageTests, assert_clean


class TestPaddle(CodePackageTests):
    target = "paddle"
    module = paddle.nn.Layer

    def tensor(self, array, trains=False):
        return paddle.to_tensor(array, stop_gradient=not trains)

    def test_it_trains(self, package):
        model = package(EXAMPLES / "digits.onnx").load()
        model.train()
        images = paddle.to_tensor(np.load(EXAMPLES / "digits.npz")["image"])
        optimiser, losses = paddle.optimizer.Adam(0.01, parameters=model.parameters()), []
        for _ in range(20):
            # It must learn to call every digit a 0.
            loss = -paddle.log(model(images)[:, 0] + 1e-30).mean()
            loss.backward()
            optimiser.step()
            optimiser.clear_grad()
            losses.append(loss.item())
        assert losses[-1] < losses[0] / 2

    @pytest.fixture
    def inference(self, package, tmp_path, monkeypatch):
        """Runs a package's export.py, and compares Paddle Inference with onnxruntime on each set of inputs."""

        def check(path, *input_sets):
            monkeypatch.setitem(sys.modules, "model", package(path))
            runpy.run_path(str(tmp_path / "out0/export.py"), run_name="__main__")
            assert_clean(tmp_path / "out0/export.py")
            prefix = tmp_path / "out0/inference_model/model"
            predictor = paddle.inference.create_predictor(
                paddle.inference.Config(f"{prefix}.json", f"{prefix}.pdiparams")
            )
            for inputs in input_sets:
                outputs = predictor.run([paddle.to_tensor(array) for array in inputs.values()])
                compare([output.numpy() for output in outputs], list(onnxruntime_outputs(path, inputs).values()), 1e-4)

        return check

    def test_log_softmax_goes_below_the_floor_of_paddles_own(self, inference, onnx_model):
        inference(
            onnx_model("g (float[1,3] x) => (float[1,3] y) { y = LogSoftmax(x) }"), {"x": np.float32([[0, -70, -200]])}
        )

    def test_paddle_inference_runs_any_batch(self, inference):
        inference(EXAMPLES / "digits.onnx", *({"image": random_floats(batch, 1, 8, 8)} for batch in (1, 5)))

    def test_paddle_inference_runs_sizes_branches_and_loops(self, inference, onnx_model):
        path = onnx_model(
            """g (float[steps, 4] x) => (float[4] y) {
                zero = Constant<value = int64 {0}>()
                sizes = Shape(x)
                count = Gather(sizes, zero)
                y = Loop(count, , start) <body = step (int64 i, bool c, float[4] h) => (bool more, float[4] next) {
                    more = Identity(c)
                    row = Gather(x, i)
                    total = ReduceSum<keepdims = 0>(row)
                    none = Constant<value = float {0}>()
                    rises = Greater(total, none)
                    next = If(rises) <then_branch = a () => (float[4] p) { p = Add(h, row) },
                                      else_branch = b () => (float[4] q) { q = MatMul(h, w) }>
                }>
            }""",
            start=random_floats(4),
            w=random_floats(4, 4),
        )
        inference(path, *({"x": random_floats(steps, 4)} for steps in (3, 8)))
