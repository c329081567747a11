"""The Python package converts live models, and compares the result with their own outputs."""

import os
import subprocess

import numpy as np
import onnx
import pytest
import torch
import tqdm

import graphmill as api
from environments import tensorflow_python
from harness import EXAMPLES, ROOT, random_floats

X, IDS = torch.from_numpy(random_floats(1, 5, 8)), torch.tensor([[3, 1, 4, 1, 5]])
FLEXIBLE = {"flexible_axes": {"x": {0: "batch", 1: "length"}, "ids": {0: "batch", 1: "length"}}}
FLEXIBLE |= {"dim": {"batch": 1, "length": "1..16"}}


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.layers = (
            torch.nn.Embedding(9, 8),
            torch.nn.Sequential(torch.nn.Linear(8, 4), torch.nn.Dropout()),
        )

    def forward(self, x, ids):
        return self.layers(x + self.table(ids))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda net: net, {"example_inputs": (X, IDS), **FLEXIBLE}),
        (lambda net: net, {"example_inputs": {"ids": IDS, "x": X}, **FLEXIBLE}),
        (lambda net: torch.export.export(net.eval(), (X, IDS)), {}),
        (lambda net: torch.jit.trace(net.eval(), (X, IDS)), {"example_inputs": (X, IDS), **FLEXIBLE}),
        (torch.jit.script, {"example_inputs": (X, IDS)}),
    ],
)
def test_each_form_of_a_pytorch_model(judge, make, options):
    net = Net()
    report = api.convert(make(net), "Net.mlpackage", verify=True, **options)
    assert report.verification.reference == "the expected outputs" and not report.warnings
    length = 3 if "dim" in options else 5
    inputs = {"x": X[:, :length].numpy(), "ids": IDS[:, :length].numpy()}
    expected = net.eval()(X[:, :length], IDS[:, :length]).detach()
    for found in (judge.predict("Net.mlpackage", inputs), api.load("Net.mlpackage").predict(inputs)):
        np.testing.assert_allclose(*found.values(), expected, atol=0.01)


def test_a_model_in_training_stays_so():
    net = Net()
    net.table.eval()
    api.convert(net, "Net.mlpackage", example_inputs=(X, IDS), verify=True)
    assert net.training and net.layers[1].training and not net.table.training


def test_a_data_loader_calibrates_and_verifies():
    samples = torch.utils.data.TensorDataset(torch.from_numpy(random_floats(6, 5, 8)), IDS.expand(6, 5))
    loader = torch.utils.data.DataLoader(samples)
    report = api.convert(Net(), "Net.mlpackage", example_inputs=(X, IDS), calibrate=loader, verify=True, data=loader)
    assert len(report.verification.inputs) == 6


class Moody(torch.nn.Module):
    def forward(self, x):
        return x + (0 if torch.compiler.is_exporting() else 1)


@pytest.mark.parametrize("flags", [{}, {"labels": list("abcdefgh"), "softmax": True}])
def test_an_export_that_differs_from_its_model_is_found(flags):
    with pytest.raises(api.VerificationError, match="the source itself"):
        api.convert(Moody(), "Net.mlpackage", example_inputs=X[0, :1], verify=True, **flags)


def test_what_is_missing_is_named():
    with pytest.raises(api.UsageError, match="example_inputs"):
        api.convert(Net())
    with pytest.raises(api.UsageError, match="no input 'y'"):
        api.convert(Net(), example_inputs=(X, IDS), flexible_axes={"y": {0: "batch"}})
    with pytest.raises(TypeError, match="cannot convert a dict"):
        api.convert({"weight": X})


def test_an_onnx_message_is_left_as_it_was():
    model = onnx.load(EXAMPLES / "digits.onnx")
    assert api.convert(model, "Digits.mlpackage", verify=True).verification.passed
    assert model == onnx.load(EXAMPLES / "digits.onnx")


TENSORFLOW = """
import graphmill, keras, numpy as np, tensorflow as tf, tf_keras

class Scaled(keras.layers.Layer):
    def call(self, x):
        return x * 3

x, y = np.random.default_rng(0).standard_normal((2, 2, 4), np.float32)
weight = tf.Variable(y.T)
models = [
    (keras.Sequential([keras.Input((4,)), keras.layers.Dense(3), keras.layers.Dropout(0.5)]), {}),
    (keras.Sequential([keras.Input((4,)), keras.layers.Dense(3), Scaled()]), {"example_inputs": x}),
    (tf_keras.Sequential([tf_keras.layers.Dense(3, input_shape=(4,))]), {"example_inputs": x}),
    (tf.function(lambda z, a: {"y": z @ weight, "d": z - a}),
     {"example_inputs": (x, y), "flexible_axes": {"z": {0: "n"}, "a": {0: "n"}}, "dim": {"n": "1..4"}}),
    (tf.function(lambda z: [z * i for i in range(12)], input_signature=[tf.TensorSpec([2, 4])]), {}),
]
for model, options in models:
    print("compared with", graphmill.convert(model, "Net.mlpackage", verify=True, **options).verification.reference)
"""


def test_keras_models_and_tf_functions():
    environment = os.environ | {"PYTHONPATH": f"{ROOT}/apps/python{os.pathsep}."}
    os.symlink(os.path.dirname(tqdm.__file__), "tqdm")  # TensorFlow's environment lacks it
    done = subprocess.run([tensorflow_python(), "-c", TENSORFLOW], env=environment, capture_output=True, text=True)
    assert done.stdout.count("compared with the expected outputs") == 5, done.stderr
