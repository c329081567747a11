"""For each backend: which cases it could take at all, and how something other than graphmill runs its output."""

import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import onnx

from cases import Arrays, Case, DataSet, WrongError

COMMON_TYPES = {"bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"}
INT32 = np.iinfo(np.int32)
FLOAT32_EXACT = 2**24


class UnjudgedError(Exception):
    """The runtime that judges cannot run this result, through no fault of the result."""


@dataclass
class Loaded:
    predict: Callable[[DataSet], Arrays]
    ops: int | None = None
    keeps_types: bool = True


def _arrays(case: Case) -> Arrays:
    return [array for data in case.data for array in (*data.inputs, *data.outputs)]


def has_common_types(case: Case) -> bool:
    return all(array.dtype.name in COMMON_TYPES for array in _arrays(case))


def fits_core_ml(case: Case) -> bool:
    def fits(array: np.ndarray) -> bool:
        if array.size == 0 or array.ndim > 5:
            return False
        if array.dtype == np.float64:
            return bool(np.all(np.abs(array[np.isfinite(array)]) <= np.finfo(np.float32).max))
        return array.dtype != np.int64 or bool(array.min() >= INT32.min and array.max() <= INT32.max)

    return has_common_types(case) and all(data.inputs for data in case.data) and all(map(fits, _arrays(case)))


def fits_neural_network(case: Case) -> bool:
    """A neural network carries integers as float32."""
    integers = (array for array in _arrays(case) if array.dtype.kind in "iu")
    return fits_core_ml(case) and all(np.abs(array.astype(np.float64)).max() <= FLOAT32_EXACT for array in integers)


def _states(inputs: list[str], outputs: list[str], data: DataSet) -> list[str]:
    """In a format without states, they are further inputs that start as zeros, each with an output after its name."""
    return [name for name in inputs[len(data.inputs) :] if f"{name}_next" in outputs]


def _load_core_ml(judge: ModuleType, path: Path) -> Loaded:
    def predict(data: DataSet) -> Arrays:
        states = _states([port.name for port in model.inputs], [port.name for port in model.outputs], data)
        zeros = [np.zeros(port.shape) for port in model.inputs if port.name in states]
        pairs = zip(model.inputs, data.inputs + zeros, strict=True)
        try:
            results = model.predict({port.name: np.atleast_1d(array).astype(port.dtype) for port, array in pairs})
        except judge.NotJudged as error:
            raise UnjudgedError(str(error)) from error
        # A classifier counts as its scores. They have lost their shape, and so has a scalar.
        ports = [
            port for port in model.outputs if port.kind != "label" and port.name.removesuffix("_next") not in states
        ]
        outputs = [np.asarray([*results[p.name].values()] if p.kind == "dict" else results[p.name]) for p in ports]
        for i, (port, want) in enumerate(zip(ports, data.outputs, strict=False)):
            if (want.ndim == 0 or port.kind == "dict") and outputs[i].size == want.size:
                outputs[i] = outputs[i].reshape(want.shape)
        return outputs

    try:
        model = judge.load(path)
    except judge.NotJudged as error:
        raise UnjudgedError(str(error)) from error
    return Loaded(predict, sum(model.op_counts.values()), keeps_types=False)


def load_program(path: Path, _: Case) -> Loaded:
    return _load_core_ml(importlib.import_module("coreml_judge"), path)


def load_neural_network(path: Path, _: Case) -> Loaded:
    return _load_core_ml(importlib.import_module("nn_judge"), path)


def load_onnx(path: Path, case: Case) -> Loaded:
    """onnxruntime judges; where it lacks a kernel, ONNX's reference evaluator does."""
    import onnxruntime
    from onnx.reference import ReferenceEvaluator

    onnx.checker.check_model(str(path), full_check=True)
    graph = onnx.load(path, load_external_data=False).graph
    initialised = {tensor.name for tensor in graph.initializer}
    names = [value.name for value in graph.input if value.name not in initialised]
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    runner: Any = None
    if has_common_types(case):
        try:
            runner = onnxruntime.InferenceSession(str(path), options)
        except Exception as error:
            if not any(word in str(error) for word in ("NOT_IMPLEMENTED", "*guarantees*", "IR version")):
                raise
    runner = runner or ReferenceEvaluator(str(path))

    def predict(data: DataSet) -> Arrays:
        states = _states(names, [value.name for value in graph.output], data)
        types = [value.type.tensor_type for value in graph.input if value.name in states]
        zeros = [
            np.zeros([dim.dim_value for dim in kind.shape.dim], onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))
            for kind in types
        ]
        outputs = runner.run(None, dict(zip(names, data.inputs + zeros, strict=True)))
        return [np.asarray(output) for output in outputs[: len(outputs) - len(states)]]

    return Loaded(predict, sum(node.op_type != "Constant" for node in graph.node))


def load_code(package: Path) -> Any:
    spec = importlib.util.spec_from_file_location("model", package / "model.py")
    if spec is None or spec.loader is None:
        raise WrongError("the package has no model.py")
    module = sys.modules["model"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.load()


def _load_code(package: Path, to_tensor: Callable[[np.ndarray], Any]) -> Loaded:
    model = load_code(package)

    def predict(data: DataSet) -> Arrays:
        results = model(*(to_tensor(array.copy()) for array in data.inputs))
        return [r.detach().numpy() for r in (results if isinstance(results, tuple | list) else [results])]

    return Loaded(predict)


def load_pytorch(path: Path, _: Case) -> Loaded:
    import torch

    return _load_code(path, torch.from_numpy)


def load_paddle(path: Path, _: Case) -> Loaded:
    import paddle

    return _load_code(path, paddle.to_tensor)


@dataclass(frozen=True)
class Target:
    output: str
    load: Callable[[Path, Case], Loaded] | None = None  # None: `graphmill run` runs it
    reaches: Callable[[Case], bool] = lambda _: True
    imports: tuple[str, ...] = ()  # loaded once, before the workers fork


TARGETS = {
    "run": Target(""),
    "json": Target("out.json"),
    "mil": Target("out.mil"),
    "program": Target("out.mlpackage", load_program, fits_core_ml, ("coreml_judge",)),
    "neuralnetwork": Target("out.mlmodel", load_neural_network, fits_neural_network, ("nn_judge",)),
    "onnx": Target("out.onnx", load_onnx, imports=("onnxruntime", "onnx.reference.ops")),
    "pytorch": Target("out", load_pytorch, has_common_types, ("torch",)),
    "paddle": Target("out", load_paddle, has_common_types, ("paddle",)),
}
