"""Core AI models, run in Apple's own runtime for Linux. tools/score_core_ai.py takes the whole zoo."""

import numpy as np
import pytest
import torch

import graphmill as api
from harness import EXAMPLES, onnxruntime_outputs, random_floats

TAGGER = """g (int64[batch,length] ids, float[batch,length,8] extra)
  => (float[batch,length,8] scores, float[batch,8] mean) {
    rows = Gather(table, ids) sum = Add(rows, extra) scores = Softmax(sum) mean = ReduceMean<axes=[1], keepdims=0>(sum)
}"""


def test_names_and_flexible_sizes_are_kept(tmp_path, onnx_model):
    source, output = onnx_model(TAGGER, table=random_floats(9, 8)), tmp_path / "Tagger.aimodel"
    report = api.convert(source, output, verify=True)
    assert report.verification.passed and "Apple's Core AI runtime" in str(report)
    inputs = {"ids": np.array([[3, 1, 4, 1, 5]]), "extra": random_floats(1, 5, 8)}
    found, expected = api.load(output).predict(inputs), onnxruntime_outputs(source, inputs)
    assert list(found) == ["scores", "mean"]
    for name in found:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-5)

    with pytest.raises(api.VerificationError, match="Core AI runtime gives other results"):
        api.verify(onnx_model(TAGGER, table=random_floats(9, 8, seed=1)), output)


def test_an_inner_axis_stays_flexible_if_the_trace_has_one_element_there(tmp_path, onnx_model):
    graph = """g (float[1,2,length] x) => (float[1,frames,2] y, float top) {
        c = Conv<strides=[512]>(x, w) t = Transpose<perm=[0,2,1]>(c) y = MatMul(t, m) top = ReduceMax<keepdims=0>(x)
    }"""
    source = onnx_model(graph, w=random_floats(2, 2, 3), m=random_floats(2, 2))
    api.convert(source, tmp_path / "Frames.aimodel")
    inputs = {"x": random_floats(1, 2, 2000)}
    found = api.load(tmp_path / "Frames.aimodel").predict(inputs)
    for name, expected in onnxruntime_outputs(source, inputs).items():
        np.testing.assert_allclose(found[name], expected, atol=1e-5)


def test_a_live_model(tmp_path):
    net, x = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4)), torch.randn(1, 3, 8, 8)
    assert api.convert(net, tmp_path / "Net.aimodel", example_inputs=x, verify=True).verification.passed
    assert [path.name for path in tmp_path.iterdir()] == ["Net.aimodel"]


def test_what_it_cannot_do_is_refused(tmp_path):
    with pytest.raises(api.UsageError, match="--compress does not apply to Core AI"):
        api.convert(EXAMPLES / "digits.onnx", tmp_path / "Net.aimodel", compress="int8")
    (tmp_path / "Mine.aimodel").write_text("notes")
    with pytest.raises(api.UsageError, match="force=True"):
        api.convert(EXAMPLES / "digits.onnx", tmp_path / "Mine.aimodel")
