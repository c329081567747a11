"""What the Python tests share. conftest.py offers the parts that need a folder as fixtures."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from environments import python_for

TOOLS = Path(__file__).resolve().parent
ROOT = TOOLS.parent.parent
EXAMPLES = ROOT / "examples"
BUILD = Path(os.environ.get("GRAPHMILL_BUILD", ROOT / "build")).absolute()
BINARY = BUILD / "bin/graphmill"

Arrays = dict[str, np.ndarray]


@dataclass
class Graphmill:
    """Calls the program in a scratch folder."""

    folder: Path

    def __call__(self, *words: object, status: int = 0, **options: Any) -> subprocess.CompletedProcess[str]:
        """Fails the test on any other exit status."""
        options = {"cwd": self.folder, "timeout": 300, "encoding": "utf-8", "errors": "replace"} | options
        done = subprocess.run([BINARY, *map(str, words)], capture_output=True, **options)
        assert done.returncode == status, f"exit status {done.returncode}, not {status}:\n{done.stderr}"
        return done

    def convert(self, model: object, output: str, *flags: object) -> Path:
        self("convert", model, "-o", output, *flags)
        return self.folder / output

    def run(self, model: object, inputs: Arrays, *flags: object) -> Arrays:
        np.savez(self.folder / "inputs.npz", **inputs)
        self("run", model, "--inputs", "inputs.npz", "-o", "outputs.npz", *flags)
        return dict(np.load(self.folder / "outputs.npz"))


def write_onnx(path: Path, text: str, opset: int = 17, **weights: np.ndarray) -> Path:
    """A graph in ONNX's text syntax, with `weights` as initialisers. Any other domain that it uses has version 1."""
    import onnx

    model = onnx.parser.parse_model(f'<opset_import: ["" : {opset}]> {text}')
    model.ir_version = max(onnx.helper.find_min_ir_version_for(model.opset_import), 8 if model.functions else 4)
    domains = sorted({node.domain for node in model.graph.node} - {""})
    model.opset_import.extend(onnx.helper.make_opsetid(domain, 1) for domain in domains)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(w), name) for name, w in weights.items())
    onnx.save(model, path)
    return path


def random_floats(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def onnxruntime_outputs(model: Path, inputs: Arrays) -> Arrays:
    """In the model's order, with onnxruntime's own rewrites off."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(str(model), options)
    return {port.name: array.copy() for port, array in zip(session.get_outputs(), session.run(None, inputs))}


def assert_close(actual: Arrays, expected: Arrays, tolerance: float = 1e-4) -> None:
    """By position, since Core ML may rename an output, and with the scoreboard's rule."""
    from cases import compare

    compare(list(actual.values()), list(expected.values()), tolerance)


def case_folder(suite: str, *words: str) -> Path:
    """The cases of `make_<suite>.py OUT words...`, written once into the build folder."""
    script = TOOLS / f"make_{suite}.py"
    version = hashlib.sha256(script.read_bytes() + repr(words).encode()).hexdigest()[:8]
    folder = BUILD / "cases" / f"{suite}-{version}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.with_suffix(".done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run([python_for(suite), script, folder, *words], stdout=sys.stderr, check=True)
            folder.with_suffix(".done").touch()
    return folder
