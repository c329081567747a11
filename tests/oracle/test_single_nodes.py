"""Each node gives what onnxruntime gives: in the interpreter, and in a package whose dimensions are flexible."""

import numpy as np
import pytest

import microsoft_ops
import outside_ops
import special_ops
from harness import assert_close, onnxruntime_outputs
from single_node import SingleNode, f32, fed

HAVE_QUANTISED_WEIGHTS = {
    "MatMulInteger",
    "ConvInteger",
    "QLinearConv",
    "QGemm",
    "DynamicQuantizeMatMul",
    "MatMulNBits",
}

each_case = pytest.mark.parametrize("case", special_ops.CASES + microsoft_ops.CASES + outside_ops.CASES, ids=str)


@each_case
def test_interpreter(case, graphmill, tmp_path):
    model = case.write(tmp_path / "model.onnx")
    assert_close(graphmill.run(model, case.inputs), onnxruntime_outputs(model, case.inputs))


@each_case
def test_package(case, graphmill, judge, tmp_path):
    model = case.write(tmp_path / "model.onnx")
    flags = ["--precision", "float32", "--target", "iOS18", *case.dim_flags()]
    package = judge.load(str(graphmill.convert(model, "model.mlpackage", *flags)))
    if case.op.rpartition(".")[2] in HAVE_QUANTISED_WEIGHTS:
        assert any(op.startswith("constexpr_") for op in package.op_counts)
    outputs = package.predict({name: np.atleast_1d(array) for name, array in case.inputs.items()})
    expected = onnxruntime_outputs(model, case.inputs)
    assert_close(outputs, {name: np.atleast_1d(array) for name, array in expected.items()})


@pytest.mark.parametrize("case", [case for case in special_ops.CASES if case.op.endswith("Integer")], ids=str)
def test_integer_sums_stay_exact_in_a_float16_package(case, graphmill, tmp_path):
    model = case.write(tmp_path / "model.onnx")
    package = graphmill.convert(model, "model.mlpackage", "--precision", "float16", *case.dim_flags())
    inputs = {name: array.astype(np.int32) for name, array in case.inputs.items()}
    assert_close(graphmill.run(package, inputs), onnxruntime_outputs(model, case.inputs))


@pytest.mark.parametrize(
    ("case", "mean", "deviation"),
    [
        (SingleNode("RandomNormalLike", fed("20000"), mean=3.0, scale=2.0, seed=1.0), 3, 2),
        (SingleNode("RandomUniform", shape=[20000], low=-1.0, high=5.0, seed=2.0), 2, 3**0.5),
        (SingleNode("Bernoulli", fed("20000", f32([0.2] * 20000)), seed=3.0), 0.2, 0.4),
        (SingleNode("Multinomial", fed("1 3", np.log(f32([[1, 2, 1]]))), sample_size=20000, seed=4.0), 1, 0.5**0.5),
    ],
    ids=str,
)
def test_random_numbers_have_their_distribution(case, mean, deviation, graphmill, tmp_path):
    draws = graphmill.run(case.write(tmp_path / "model.onnx"), case.inputs)["y"]
    assert draws.size == 20000
    assert (draws.mean(), draws.std()) == pytest.approx((mean, deviation), abs=deviation / 30)
