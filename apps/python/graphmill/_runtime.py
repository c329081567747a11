"""Runs a model in the program's interpreter, or a Core AI model in Apple's runtime."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ._coreai import run_core_ai
from ._errors import UsageError
from ._flags import File
from ._job import inspection_of
from ._process import run
from ._reports import Port
from ._samples import Arrays, as_array


def _pixels(image: Any, port: Port) -> Any:
    """[1, channels, height, width], from that or from a PIL image or its array."""
    if hasattr(image, "convert"):
        image = image.convert("L" if port.type.startswith("grey") else "RGB")
    array = as_array(image)
    if array.ndim == 4:
        return array
    planes = np.atleast_3d(array).transpose(2, 0, 1)[None].astype(np.float32)
    return planes[:, ::-1] if port.type.startswith("BGR") else planes


class Model:
    """One function of a model. Each prediction reads the file again, so this is for checks, and not for serving."""

    def __init__(self, path: File, function: str | None = None) -> None:
        self.path, self._flags = Path(path).absolute(), {"function": function, "quiet": True}
        self._inspection = inspection_of(self.path, self._flags)
        self._states = self._inspection.functions[0].states
        self.inputs = [port for port in self._inspection.inputs if port.kind in ("array", "image")]
        self.outputs = [port for port in self._inspection.outputs if port.kind != "state"]

    def make_state(self) -> Arrays:
        """Zeros. `predict` updates them, and the functions of one package can share them."""
        states = [port for port in self._inspection.inputs if port.kind == "state"]
        return {port.name: np.zeros(np.array(port.shape), np.float16) for port in states}

    def predict(self, inputs: Mapping[str, Any], state: Arrays | None = None) -> Arrays:
        """The outputs by name. Without a `state`, the states start as zeros."""
        ports = {port.name: port for port in self.inputs}
        if inputs.keys() != ports.keys():
            raise UsageError(f"the model takes {', '.join(ports)}, and was given {', '.join(inputs)}")
        arrays = {
            name: _pixels(inputs[name], port) if port.kind == "image" else as_array(inputs[name])
            for name, port in ports.items()
        }
        states = {} if state is None else self.make_state() | state
        with tempfile.TemporaryDirectory(prefix="graphmill-") as folder:
            np.savez(f"{folder}/inputs.npz", **arrays, **{name: states[name] for name in self._states if states})
            run("run", [self.path], self._flags | {"inputs": f"{folder}/inputs.npz", "o": f"{folder}/outputs.npz"})
            with np.load(f"{folder}/outputs.npz") as file:
                results = dict(file)
        if state is not None:
            state.update({name: results.pop(output) for name, output in self._states.items()})
        return self._with_classes(results)

    def _with_classes(self, results: Arrays) -> Arrays:
        """A classifier's scores become its best label and a dictionary, as in Core ML."""
        named = {port.kind: port for port in self.outputs}
        if "label" not in named:
            return results
        [key] = (key for key in self._inspection.metadata if key.startswith("graphmill.classifier."))
        labels = json.loads(self._inspection.metadata[key])["classes"]
        scores = results.pop(key.removeprefix("graphmill.classifier.")).ravel().tolist()
        if named["label"].type == "int64":
            labels = list(map(int, labels))
        return results | {
            named["label"].name: labels[np.argmax(scores)],
            named["classes"].name: dict(zip(labels, scores)),
        }


class CoreAIModel:
    def __init__(self, path: File) -> None:
        self.path = Path(path).absolute()

    def predict(self, inputs: Mapping[str, Any]) -> Arrays:
        [results] = run_core_ai(self.path, [{name: as_array(value) for name, value in inputs.items()}])
        return results


def load(path: File, function: str | None = None) -> Any:
    """A model of any format that graphmill reads, ready to `predict`. It needs no Mac."""
    return CoreAIModel(path) if Path(path).suffix == ".aimodel" else Model(path, function)
