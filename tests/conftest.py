import os
import sys
from functools import partial
from pathlib import Path

import pytest

import harness

# The environment is not activated, and holds programs that tests call: dot, parallel, actionlint.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ["GRAPHMILL_PROGRAM"] = str(harness.BINARY)  # for the Python package
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture
def graphmill(tmp_path):
    return harness.Graphmill(tmp_path)


@pytest.fixture
def onnx_model(tmp_path):
    """onnx_model("g (float[2] x) => (float[2] y) { y = Add(x, w) }", w=array) writes model.onnx."""
    return partial(harness.write_onnx, tmp_path / "model.onnx")


@pytest.fixture(scope="session")
def judge():
    """Imported on demand, since coremltools takes seconds to start."""
    import coreml_judge

    return coreml_judge
