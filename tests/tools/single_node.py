"""Models of one ONNX node, whose named dimensions are flexible."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from harness import Arrays

SIZES = {"n": 2, "h": 5, "w": 7, "s": 4, "p": 3, "t": 7, "r": 6}


@dataclass
class Fed:
    """An operand that is an input of the model. The others are initialisers."""

    array: np.ndarray
    dims: list[int | str]


def parse_dims(text: str) -> list[int | str]:
    return [word if word in SIZES else int(word) for word in text.split()]


def floats(dims: str, scale: float = 1, seed: int = 0) -> np.ndarray:
    """floats("n 3") has the shape [2, 3]."""
    shape = [SIZES[dim] if isinstance(dim, str) else dim for dim in parse_dims(dims)]
    return np.asarray(np.random.default_rng([seed, zlib.crc32(dims.encode())]).normal(0, scale, shape), np.float32)


def integers(dims: str, dtype: Any, low: int, high: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng([seed, high]).integers(low, high, floats(dims).shape).astype(dtype)


def fed(dims: str, values: Any = None, dtype: Any = None, seed: int = 0) -> Fed:
    return Fed(floats(dims, seed=seed) if values is None else np.asarray(values, dtype), parse_dims(dims))


def f32(values: Any) -> np.ndarray:
    return np.array(values, np.float32)


def i64(values: Any) -> np.ndarray:
    return np.array(values, np.int64)


class SingleNode:
    """SingleNode("com.microsoft.Gelu", fed("n 4")). `outputs` has a letter for each, and - for one to leave out."""

    def __init__(self, op: str, *operands: Any, outputs: str = "y", version: int = 21, **attributes: Any) -> None:
        self.op, self.operands, self.outputs, self.version, self.attributes = op, operands, outputs, version, attributes
        self.fed = {f"x{i}": operand for i, operand in enumerate(operands) if isinstance(operand, Fed)}
        self.inputs: Arrays = {name: operand.array for name, operand in self.fed.items()}

    def __str__(self) -> str:
        settings = [f"{key}={value}" for key, value in self.attributes.items()]
        return "-".join([self.op.rpartition(".")[2], *settings]).replace(" ", "")

    def dim_flags(self) -> list[str]:
        names = {dim for operand in self.fed.values() for dim in operand.dims if isinstance(dim, str)}
        return [f"--dim={name}={SIZES[name] - 1}..16" for name in sorted(names)]

    def write(self, path: Path) -> Path:
        domain, _, op = self.op.rpartition(".")
        names = ["" if operand is None else f"x{i}" for i, operand in enumerate(self.operands)]
        outputs = [letter.strip("-") for letter in self.outputs]
        graph = helper.make_graph(
            [helper.make_node(op, names, outputs, domain=domain, **self.attributes)],
            "g",
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(operand.array.dtype), operand.dims)
                for name, operand in self.fed.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in outputs if name],
            [
                numpy_helper.from_array(np.asarray(operand), name)
                for name, operand in zip(names, self.operands, strict=True)
                if name and name not in self.fed
            ],
        )
        opsets = [helper.make_opsetid("", self.version), helper.make_opsetid("com.microsoft", 1)]
        opsets += [helper.make_opsetid(domain, 4)] if domain == "ai.onnx.ml" else []
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
        return path
