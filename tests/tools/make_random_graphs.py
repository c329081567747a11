#!/usr/bin/env python3
"""Write random multi-op ONNX graphs as scoreboard cases, with onnxruntime's results (optimisations off).

Usage: make_random_graphs.py OUT COUNT FIRST_SEED. A seed always gives the same case, OUT/random_<seed>.
With --float16, the noise is as large as float16's rounding, and the cases are marked for that precision.

A graph grows by moves: one op, or a formula that a pass might fuse, often with one detail changed. Every node is run
as it is added, at three sets of sizes, and again on values with a little noise. A move is taken back if a node fails,
is empty, leaves the safe range or magnifies the noise, so a difference from the stored results is not rounding.
"""

from __future__ import annotations

import argparse
import json
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

SETS = 3  # sets of sizes; a value holds one array for each, and then a noisy twin of each
MOST_ELEMENTS = 6000
LARGEST = 1e4
NOISE = {False: 1e-6, True: 5e-4}  # by whether the case is for float16
MOST_DRIFT = {False: 4e-5, True: 5e-3}
END = 2**63 - 1
F32, I32, I64, BOOL = np.dtype("float32"), np.dtype("int32"), np.dtype("int64"), np.dtype("bool")
ROUNDING_OPS = (
    "Add Sub Mul Div Pow Sqrt Exp Log Erf Tanh Sigmoid Sin Cos Softplus Softsign Elu Selu Celu HardSigmoid HardSwish "
    "LeakyRelu PRelu Reciprocal MatMul Gemm Einsum Conv ConvTranspose AveragePool GlobalAveragePool Softmax LogSoftmax "
    "BatchNormalization InstanceNormalization LayerNormalization ReduceSum ReduceMean ReduceProd ReduceL1 ReduceL2 "
    "ReduceSumSquare ReduceLogSumExp CumSum Resize Sum Mean Loop Scan If LSTM GRU RNN LRN LpNormalization LpPool "
    "GridSample DequantizeLinear Mish Gelu Shrink Atan Asinh Mod"
)


class UnfitError(Exception):
    """The move does not fit the graph so far."""


def need(holds: object) -> None:
    if not holds:
        raise UnfitError


@dataclass(eq=False)
class Value:
    name: str
    arrays: list[np.ndarray]

    @property
    def dtype(self) -> np.dtype:
        return self.arrays[0].dtype

    @property
    def rank(self) -> int:
        return self.arrays[0].ndim

    @property
    def shape(self) -> list[int]:
        """0 stands for a size that varies."""
        return [sizes[0] if len(set(sizes)) == 1 else 0 for sizes in zip(*(a.shape for a in self.arrays), strict=True)]

    @property
    def least(self) -> list[int]:
        return [min(sizes) for sizes in zip(*(a.shape for a in self.arrays), strict=True)]

    def info(self, dims: Sequence[int | str | None] | None = None) -> onnx.ValueInfoProto:
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, kind, [None] * self.rank if dims is None else dims)


def session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level, options.enable_cpu_mem_arena = 1, 4, False
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def names_read(node: onnx.NodeProto) -> list[str]:
    inner = [name for attribute in node.attribute for child in attribute.g.node for name in names_read(child)]
    return [*filter(None, node.input), *inner]


@dataclass
class Graph:
    rng: random.Random
    opset: int
    moves: list[Move]
    float16: bool
    depth: int = 0
    values: dict[str, Value] = field(default_factory=dict)  # all that were ever made, in any block
    constants: list[Value] = field(default_factory=list)
    pool: list[Value] = field(default_factory=list)  # what a move may read
    nodes: list[onnx.NodeProto] = field(default_factory=list)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def one(self, *choices: Any) -> Any:
        return self.rng.choice(choices)

    def near(self, usual: Any, *others: Any) -> Any:
        """Mostly what a formula has, and sometimes a near miss."""
        return self.one(*others) if self.chance(0.15) else usual

    def axis(self, x: Value) -> int:
        need(x.rank > 0)
        return self.rng.randrange(-x.rank, x.rank)

    def axes(self, rank: int) -> list[int]:
        need(rank > 0)
        return [axis - self.one(0, rank) for axis in self.rng.sample(range(rank), self.rng.randint(1, min(rank, 3)))]

    def pick(self, kinds: str = "fiub", ranks: Sequence[int] = range(6), like: Value | None = None) -> Value:
        fit = [
            v for v in self.pool if v.dtype.kind in kinds and v.rank in ranks and (not like or v.dtype == like.dtype)
        ]
        need(fit)
        return fit[-1] if self.chance(0.6) else self.rng.choice(fit)

    def random_array(self, shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
        source = np.random.default_rng(self.rng.getrandbits(32))
        if dtype.kind == "f":
            return np.asarray(source.normal(size=shape), np.float16 if self.float16 else dtype).astype(dtype)
        low, high = {"b": (0, 2), "u": (0, 256)}.get(dtype.kind, (-128, 128) if dtype.itemsize == 1 else (-9, 10))
        return np.asarray(source.integers(low, high, size=shape)).astype(dtype)

    def declare(self, arrays: list[np.ndarray], prefix: str = "v") -> Value:
        value = Value(f"{prefix}{len(self.values)}", arrays)
        self.values[value.name] = value
        return value

    def const(self, content: Any, dtype: np.dtype = I64) -> Value:
        self.constants.append(self.declare([np.asarray(content).astype(dtype)] * (2 * SETS), "c"))
        return self.constants[-1]

    def weight(self, shape: Sequence[int], dtype: np.dtype = F32) -> Value:
        need(all(shape))
        same = [c for c in self.constants if c.shape == list(shape) and c.dtype == dtype == F32]
        return (
            self.rng.choice(same) if same and self.chance(0.5) else self.const(self.random_array(shape, dtype), dtype)
        )

    def number(self, number: float, x: Value) -> Value:
        return self.const(np.full([1] * self.near(0, 1, x.rank, x.rank + 1), number), x.dtype)

    def beside(self, x: Value) -> Value:
        """A constant that broadcasts against x, and may widen it."""
        keep = self.one(0.0, 0.3, 0.6, 1.0)
        shape = [size if size and self.chance(keep) else 1 for size in x.shape]
        shape = [self.near(1, 2) if own == 1 else size for size, own in zip(shape, x.shape, strict=True)]
        shape = self.near(shape[self.rng.randint(0, x.rank) :] if self.chance(0.5) else shape, [1, *shape])
        if self.chance(0.3):
            return self.const(np.full(shape, self.one(0, 1, 1, -1, 2, 3)), x.dtype)
        return self.weight(shape, x.dtype)

    def other(self, x: Value) -> Value:
        return self.pick(like=x) if self.chance(0.5) else self.beside(x)

    def model(self, graph: onnx.GraphProto) -> onnx.ModelProto:
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def ops(self, op: str, inputs: Sequence[Value | None], count: int, **attributes: Any) -> list[Value]:
        names = [f"v{len(self.values) + i}" for i in range(count)]
        node = helper.make_node(op, [v.name if v else "" for v in inputs], names, **attributes)
        blocks = [a.g for a in node.attribute]
        local = {name for g in blocks for name in names_made(g)}
        fed = [self.values[name] for name in dict.fromkeys(names_read(node)) if name not in local]
        graph = helper.make_graph([node], "g", [v.info() for v in fed], [onnx.ValueInfoProto(name=n) for n in names])
        try:
            runner = session(self.model(graph))
            runs = [runner.run(None, {v.name: v.arrays[k] for v in fed}) for k in range(2 * SETS)]
        except Exception as error:
            raise UnfitError from error
        results = [self.declare(self.vetted(list(arrays), op)) for arrays in zip(*runs, strict=True)]
        self.nodes.append(node)
        self.pool += results
        return results

    def op(self, op: str, *inputs: Value | None, **attributes: Any) -> Value:
        return self.ops(op, inputs, 1, **attributes)[0]

    def either_way(self, op: str, a: Value, b: Value) -> Value:
        return self.op(op, *self.one((a, b), (b, a)))

    def vetted(self, arrays: list[np.ndarray], op: str) -> list[np.ndarray]:
        need(len({array.ndim for array in arrays}) == 1)
        for k, (exact, noisy) in enumerate(zip(arrays[:SETS], arrays[SETS:], strict=True)):
            need(0 < exact.size <= MOST_ELEMENTS and exact.ndim <= 6 and exact.shape == noisy.shape)
            scale = float(np.abs(exact.astype(np.float64)).max())
            need(scale <= LARGEST)
            if exact.dtype.kind != "f":
                need(np.array_equal(exact, noisy))
                continue
            need(np.abs(exact - noisy).max() <= MOST_DRIFT[self.float16] * scale)
            if op in ROUNDING_OPS.split():
                need(exact.dtype != np.float16)
                noise = np.sign(self.random_array(exact.shape, F32)) * NOISE[self.float16] * max(scale, 0.1)
                arrays[SETS + k] = np.asarray(noisy + noise, exact.dtype)
        return arrays

    def cast(self, x: Value, dtype: np.dtype) -> Value:
        if x.dtype.kind == "f" and dtype.kind in "iu":  # out of range, the result is undefined
            need(all(np.iinfo(dtype).min <= a.min() and a.max() <= np.iinfo(dtype).max for a in x.arrays))
        return self.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))

    def reduce(self, op: str, x: Value, axes: list[int], keep: int = 1) -> Value:
        if op == "ReduceSum" or self.opset >= 18:
            return self.op(op, x, self.const(axes), keepdims=keep)
        return self.op(op, x, axes=axes, keepdims=keep)

    def size(self, x: Value, axis: int) -> Value:
        """One size of x, as a vector of one element."""
        axis %= x.rank
        if self.opset >= 15 and self.chance(0.3):
            return self.op("Shape", x, start=axis, end=axis + 1)
        return self.op("Gather", self.op("Shape", x), self.const([axis - self.one(0, x.rank)]))

    def formula(self) -> Value:
        """Arithmetic on run-time sizes, as a vector of one element."""
        x = self.pick(ranks=range(1, 6))
        total = self.size(x, self.one(*[a for a in range(x.rank) if not x.shape[a]] or [0]))
        for _ in range(self.rng.randint(0, 3)):
            term = (
                self.size(x, self.axis(x)) if self.chance(0.25) else self.const([self.one(1, 2, 2, 3, 4, -1, -2, -3)])
            )
            op = self.one("Add", "Sub", "Sub", "Mul", "Div", "Div", "Mod", "Min", "Max")
            total = arithmetic(self, op, *self.near((total, term), (term, total)))
        return total

    def reshape(self, x: Value, sizes: Sequence[int | Value]) -> Value:
        if all(isinstance(size, int) for size in sizes):
            return self.op("Reshape", x, self.const(sizes))
        parts = [self.const([size]) if isinstance(size, int) else size for size in sizes]
        return self.op("Reshape", x, self.op("Concat", *parts, axis=0))

    def sizes(self, x: Value) -> list[Any]:
        return [size or self.size(x, axis) for axis, size in enumerate(x.shape)]

    def grow(self, count: int) -> None:
        for _ in range(12 * count):
            if len(self.nodes) >= count:
                return
            nodes, pool = len(self.nodes), len(self.pool)
            try:
                self.rng.choice(self.moves)(self)
            except UnfitError:
                del self.nodes[nodes:], self.pool[pool:]

    def block(self, *inputs: Value) -> Graph:
        need(self.depth < 2)
        inner = Graph(self.rng, self.opset, self.moves, self.float16, self.depth + 1, self.values, self.constants)
        inner.pool = [*self.pool, *inputs]
        inner.grow(self.rng.randint(1, 4))
        return inner

    def closed(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> onnx.GraphProto:
        results = [self.op("Identity", value) for value in outputs]
        infos = [v.info([1] if v.shape == [1] and v.dtype == BOOL else None) for v in inputs]
        return helper.make_graph(self.nodes, "block", infos, [v.info() for v in results])


def names_made(graph: onnx.GraphProto) -> list[str]:
    inner = [name for node in graph.node for attribute in node.attribute for name in names_made(attribute.g)]
    return [*(v.name for v in graph.input), *(name for node in graph.node for name in node.output), *inner]


Move = Callable[[Graph], object]
MOVES: list[Move] = []


def move(function: Move) -> Move:
    MOVES.append(function)
    return function


def arithmetic(g: Graph, op: str, a: Value, b: Value) -> Value:
    if op in ("Div", "Mod") and a.dtype.kind != "f":  # onnxruntime would die of a division by zero
        need(g.depth == 0 or b in g.constants)
        need(all(np.all(array != 0) for array in b.arrays))
    return g.op(op, a, b, **({"fmod": int(a.dtype.kind == "f" or g.chance(0.3))} if op == "Mod" else {}))


# Element-wise ops


@move
def unary(g: Graph) -> None:
    x = g.pick("fi")
    floats = "Relu Tanh Sigmoid Erf Exp Sqrt Sin Floor Ceil Round Softplus Softsign Elu Selu HardSigmoid LeakyRelu Log"
    g.op(g.one("Neg", "Abs", "Sign", "Identity", *(floats.split() if x.dtype.kind == "f" else ["Relu"])), x)


@move
def binary(g: Graph) -> None:
    x = g.pick("fiu")
    op = g.one("Add", "Add", "Sub", "Mul", "Mul", "Div", "Min", "Max", "Mod")
    arithmetic(g, op, *g.rng.sample([x, g.other(x)], 2))


@move
def bounded(g: Graph) -> None:
    x = g.pick("fiu")
    low, high = (g.one(None, g.const(g.one(*choices), x.dtype)) for choices in ((0, 0, -1, 2), (6, 1, 0, 0.5)))
    g.one(
        lambda: g.op("Clip", x, low, high),
        lambda: g.either_way("Min", g.either_way("Max", x, g.number(g.one(0, -1, 2), x)), g.number(g.one(6, 1), x)),
        lambda: g.op("Pow", x, g.number(g.one(0, 1, 2, 3), x)),
        lambda: g.op(g.one("Sum", "Mean", "Max", "Min"), x, g.other(x), g.other(x)),
    )()


@move
def compare(g: Graph) -> Value:
    x = g.pick("fiu")
    return g.either_way(g.one("Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"), x, g.other(x))


@move
def logic(g: Graph) -> None:
    x = g.pick("b")
    _ = g.op("Not", x) if g.chance(0.3) else g.either_way(g.one("And", "Or", "Xor", "Equal"), x, g.other(x))


@move
def where(g: Graph) -> None:
    x = g.pick("fiu")
    mask = g.one(lambda: g.pick("b"), lambda: compare(g), lambda: g.const(g.beside(x).arrays[0] > 0, BOOL))()
    g.op("Where", mask, *g.rng.sample([x, g.other(x)], 2))


@move
def casts(g: Graph) -> None:
    x = g.pick()
    for _ in range(g.rng.randint(1, 3)):
        x = g.cast(x, np.dtype(g.one("float32", "float32", "int64", "int64", "int32", "bool", "uint8", "int8")))


# Layout


@move
def transpose(g: Graph) -> Value:
    x = g.pick(ranks=range(2, 7))
    return g.op("Transpose", x, perm=g.rng.sample(range(x.rank), x.rank))


@move
def between_transposes(g: Graph) -> None:
    x = g.pick(ranks=range(2, 6))
    perm = g.rng.sample(range(x.rank), x.rank)
    g.op("Transpose", x, perm=perm)
    for _ in range(g.rng.randint(1, 3)):
        g.one(unary, binary, where, reduction, softmax, pad, slices, concat, split, bounded, prelu, casts)(g)
    g.op("Transpose", g.pool[-1], perm=np.argsort(perm).tolist())


@move
def view(g: Graph) -> None:
    x = g.pick(ranks=range(7))
    ones = [axis - g.one(0, x.rank) for axis, size in enumerate(x.shape) if size == 1]
    g.one(
        lambda: g.op("Unsqueeze", x, g.const(g.axes(x.rank + 1)[:1])),
        lambda: g.op("Squeeze", x, g.const(ones[: g.one(1, 2)] or [9])),
        lambda: g.op("Flatten", x, axis=g.axis(x)),
        lambda: g.reshape(x, [0] * g.rng.randint(0, x.rank) + g.one([-1], [-1, 1], [1, -1], [2, -1], [-1, 2], [-1, 3])),
        lambda: g.reshape(x, [-1, *x.least[g.rng.randint(0, x.rank) :]]),
    )()


@move
def run_time_reshape(g: Graph) -> None:
    x = g.pick(ranks=range(1, 6))
    sizes = g.sizes(x)
    at = g.rng.randrange(x.rank)
    if g.chance(0.4):
        g.rng.shuffle(sizes)
    elif g.chance(0.5):
        sizes[at : at + 2] = [-1]
    else:
        part = g.one(2, 3)
        sizes[at : at + 1] = g.rng.sample([part, g.one(-1, g.op("Div", g.size(x, at), g.const([part])))], 2)
    g.reshape(x, sizes)


@move
def spread(g: Graph) -> None:
    x = g.pick()
    g.one(
        lambda: g.op("Expand", x, g.op("Shape", g.pick())),
        lambda: g.op("Expand", x, g.const([g.one(1, 2), *(g.one(1, 3) if n == 1 else 1 for n in x.shape)])),
        lambda: g.op("Expand", x, g.op("Concat", g.formula(), g.const([1] * x.rank), axis=0)),
        lambda: g.op("Tile", x, g.const([g.one(1, 1, 2) for _ in x.shape])),
        lambda: g.op("ConstantOfShape", g.op("Shape", x), value=numpy_helper.from_array(g.random_array([1], x.dtype))),
    )()


@move
def concat(g: Graph) -> None:
    x = g.pick(ranks=range(1, 6))
    axis = g.axis(x)
    parts = [x, *(g.pick(ranks=[x.rank], like=x) for _ in range(g.rng.randint(0, 2)))]
    if g.chance(0.3):  # often an empty part
        parts.append(g.op("Slice", x, g.const([g.one(0, 1)]), g.const([2]), g.const([axis])))
    g.op("Concat", *g.rng.sample(parts, len(parts)), axis=axis)


@move
def split(g: Graph) -> None:
    x = g.pick(ranks=range(1, 6))
    axis, count = g.axis(x), g.one(2, 2, 3)
    if g.chance(0.5):
        parts = g.ops("Split", [x], count, axis=axis, **({"num_outputs": count} if g.opset >= 18 else {}))
    elif g.chance(0.5):
        rest = g.op("Sub", g.size(x, axis), g.const([1]))
        parts = g.ops("Split", [x, g.op("Concat", g.const([1]), rest, axis=0)], 2, axis=axis)
    else:
        cut = g.const([g.one(1, 2, -1)])
        parts = [g.op("Slice", x, a, b, g.const([axis])) for a, b in ((g.const([0]), cut), (cut, g.const([END])))]
    if g.chance(0.3):
        g.op("Concat", *g.near(parts, parts[::-1]), axis=g.near(axis, 0))
    elif g.chance(0.3):
        _ = [g.op("Squeeze", part, g.const([axis])) for part in parts]


@move
def slices(g: Graph) -> None:
    x = g.pick(ranks=range(1, 6))
    for _ in range(g.rng.randint(1, 2)):
        axes = g.axes(x.rank)[:2]
        steps = [g.one(1, 1, 1, 2, 3, -1, -1, -2) for _ in axes]
        starts = [g.one(0, 0, 1, -1, -2, -3, -9) if step > 0 else g.one(-1, -1, -2, 0, 2, END, 9) for step in steps]
        ends = [g.one(END, END, -1, 1, 2, 3, 9) if step > 0 else g.one(-END, -END - 1, -9, -3, 0) for step in steps]
        x = g.op("Slice", x, *map(g.const, (starts, ends, axes, steps)))


@move
def run_time_slice(g: Graph) -> None:
    x = g.pick(ranks=range(1, 6))
    step = g.one(1, 1, 1, 2, -1)
    start, end = (g.formula() if g.chance(0.6) else g.const([edge]) for edge in ((0, END) if step > 0 else (-1, -END)))
    g.op("Slice", x, start, end, g.const([g.axis(x)]), g.const([step]))


@move
def pad(g: Graph) -> None:
    x = g.pick("fi", range(1, 6))
    for _ in range(g.rng.randint(1, 2)):
        mode = g.one("constant", "constant", "constant", "edge", "reflect")
        amounts = [g.one(0, 0, 0, 1, 2, -1 if mode == "constant" else 0) for _ in range(2 * x.rank)]
        need(mode != "reflect" or all(amount < size for amount, size in zip(amounts, 2 * x.least, strict=True)))
        need(all(size + min(amounts[i], 0) + min(amounts[i + x.rank], 0) > 0 for i, size in enumerate(x.least)))
        x = g.op("Pad", x, g.const(amounts), g.one(None, g.const(g.one(0, 2), x.dtype)), mode=mode)


@move
def gather(g: Graph) -> None:
    x = g.pick(ranks=range(1, 6))
    axis = g.axis(x)
    size = x.least[axis]
    indices = g.one(
        lambda: g.const(g.random_array(g.one([], [1], [3], [2, 2]), I64) % (2 * size) - size),
        lambda: g.const(range(size)),
        lambda: g.op("Mod", g.cast(g.pick("i"), I64), g.const(g.one(size, -size))),
        lambda: g.op("Sub", g.size(x, axis), g.const([1])),
    )()
    g.op("Gather", x, indices, axis=axis)


@move
def scatter(g: Graph) -> None:
    x = g.pick("fi", range(1, 5))
    axis = g.axis(x)
    best = g.op("ArgMax", x, axis=axis)
    row = g.const([[g.rng.randrange(-x.least[0], x.least[0])]])
    mode = {"reduction": g.one("none", "add", "mul")} if g.opset >= 16 else {}
    g.one(
        lambda: g.op("GatherElements", x, best, axis=axis),
        lambda: g.op("GatherND", x, row),
        lambda: g.op(
            "ScatterElements", x, best, g.op("Neg", g.op("GatherElements", x, best, axis=axis)), axis=axis, **mode
        ),
        lambda: g.op("ScatterND", x, row, g.op("Neg", g.op("GatherND", x, row)), **mode),
    )()


# Sizes as values


@move
def sizes(g: Graph) -> None:
    x = g.pick()
    g.one(
        g.formula,
        lambda: g.op("Size", x),
        lambda: g.op("Range", g.const(g.one(0, 1, -2)), g.op("Squeeze", g.formula()), g.const(g.one(1, 1, 2))),
        lambda: g.op("Range", g.op("Squeeze", g.formula()), g.const(g.one(0, -1, -3)), g.const(g.one(-1, -2))),
        lambda: g.either_way(g.one("Add", "Mul", "Sub"), x, g.cast(g.formula(), x.dtype)),
        lambda: g.either_way(g.one("Less", "Equal", "Greater"), g.formula(), g.one(g.formula, lambda: g.const(1))()),
        lambda: g.reduce(
            g.one("ReduceProd", "ReduceSum", "ReduceMax", "ReduceMin"), g.op("Shape", x), [0], g.one(0, 1)
        ),
    )()


# Reductions and layers


@move
def reduction(g: Graph) -> None:
    x = g.pick("fi")
    ops = ["Sum", "Sum", "Max", "Min", "Prod", "L1", "SumSquare", *(["Mean", "L2", "LogSumExp"] * (x.dtype == F32))]
    axes = g.axes(x.rank)
    y = g.reduce("Reduce" + g.one(*ops), x, axes, g.one(0, 1))
    if g.chance(0.3):
        arithmetic(g, "Div", y, g.number(math.prod(x.least[axis] for axis in axes), y))


@move
def along_axis(g: Graph) -> None:
    x = g.pick("fi")
    axis = g.axis(x)
    count = g.const([g.rng.randint(1, x.least[axis])])
    need(not (top := g.chance(0.3)) or all(np.diff(np.sort(a, axis), axis=axis).all() for a in x.arrays))  # no ties
    if top:
        g.ops("TopK", [x, count], 2, axis=axis, largest=g.one(0, 1))
        return
    g.one(
        lambda: g.op(g.one("ArgMax", "ArgMin"), x, axis=axis, keepdims=g.one(0, 1), select_last_index=g.one(0, 1)),
        lambda: g.op("CumSum", x, g.const(axis), exclusive=g.one(0, 1), reverse=g.one(0, 1)),
        lambda: g.op("Trilu", x, g.const(g.one(0, 1, -1)), upper=g.one(0, 1)),
        lambda: g.op("NonZero", x),
    )()


@move
def softmax(g: Graph) -> None:
    x = g.pick("f")
    g.op(g.one("Softmax", "LogSoftmax"), x, axis=g.axis(x))


def batch_norm(g: Graph, x: Value) -> Value:
    need(x.rank > 1 and x.shape[1])
    variance = g.const(np.abs(g.random_array(x.shape[1:2], F32)) + 0.5, F32)
    return g.op("BatchNormalization", x, *(g.weight(x.shape[1:2]) for _ in range(3)), variance)


def affine_tail(g: Graph, x: Value) -> None:
    for _ in range(g.rng.randint(0, 3)):
        if g.chance(0.15) and x.rank > 1:
            x = g.op("Transpose", x, perm=g.rng.sample(range(x.rank), x.rank))
        if g.chance(0.25):
            x = batch_norm(g, x)
        else:
            sizes = [size or 1 for size in x.shape]
            channel = g.weight(g.one(sizes[-1:], sizes[1:2] + [1] * (x.rank - 2)))
            term = g.one(channel, g.beside(x))
            x = g.op(g.one("Add", "Mul", "Sub", "Div"), *g.near((x, term), (term, x)))


@move
def product(g: Graph) -> None:
    x = g.pick("f", range(1, 5))
    inner, outer = x.shape[-1], g.one(1, 2, 3, 4, x.shape[-1])
    bias = g.one(None, g.weight(g.one([outer], [1, outer], [], [x.shape[0] or 1, 1])))
    y = g.one(
        lambda: g.op("MatMul", x, g.weight(g.near([inner, outer], [inner], [1, inner, outer], [2, inner, outer]))),
        lambda: g.op("MatMul", x, g.op("Transpose", g.weight([outer, inner]))),
        lambda: g.op("MatMul", g.weight([outer, x.shape[-2:][0]]), x),
        lambda: g.either_way("MatMul", x, g.op("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])),
        lambda: g.op("Gemm", x, g.weight([outer, inner]), bias, transB=1, alpha=g.one(1.0, 0.5), beta=g.one(1.0, 2.0)),
        lambda: g.op("Gemm", x, g.weight([x.shape[0], outer]), transA=1),
        lambda: g.op("Einsum", x, g.weight([inner, outer]), equation=g.one("...i,ij->...j", "...i,ij->j...")),
    )()
    affine_tail(g, y)


@move
def convolution(g: Graph) -> None:
    x = g.pick("f", (3, 4))
    spatial, channels = x.rank - 2, x.shape[1]
    need(channels)
    if g.chance(0.3):
        amounts = [
            g.near(0, 1) if axis % x.rank == 0 else g.one(0, 1, 2) * (axis % x.rank > 1) for axis in range(2 * x.rank)
        ]
        x = g.op("Pad", x, g.const(amounts), g.near(None, g.const(1, F32)), mode=g.near("constant", "edge"))
    groups = g.one(1, 1, channels, 2 if channels % 2 == 0 else 1)
    kernel, each = [g.one(1, 2, 3) for _ in range(spatial)], g.one(1, 2, 3)
    settings: dict[str, Any] = {"group": groups, "strides": [g.one(1, 1, 2) for _ in kernel]}
    if g.chance(0.2):
        settings["auto_pad"] = g.one("SAME_UPPER", "SAME_LOWER", "VALID")
    else:
        settings |= {"pads": [g.one(0, 1) for _ in 2 * kernel], "dilations": [g.near(1, 2) for _ in kernel]}
    bias = g.one(None, g.weight([groups * each]))
    if g.chance(0.3):
        y = g.op("ConvTranspose", x, g.weight([channels, each, *kernel]), bias, **settings)
    else:
        y = g.op("Conv", x, g.weight([groups * each, channels // groups, *kernel]), bias, **settings)
    affine_tail(g, y)


@move
def pool(g: Graph) -> None:
    x = g.pick("f", (3, 4))
    kernel = [g.rng.randint(1, min(size, 3)) for size in x.least[2:]]
    window: dict[str, Any] = {
        "kernel_shape": kernel,
        "strides": [g.one(1, 2) for _ in kernel],
        "ceil_mode": g.one(0, 0, 1),
    }
    window["pads"] = [g.rng.randrange(size) if g.chance(0.4) else 0 for size in 2 * kernel]
    g.one(
        lambda: g.op("MaxPool", x, **window),
        lambda: g.op("AveragePool", x, count_include_pad=0 if window["ceil_mode"] else g.one(0, 1), **window),
        lambda: g.op(g.one("GlobalAveragePool", "GlobalMaxPool"), x),
    )()


@move
def resize(g: Graph) -> None:
    x = g.pick("f", (3, 4))
    settings = {"mode": g.one("nearest", "linear"), "nearest_mode": "floor"}
    grids = ["half_pixel", "align_corners", "pytorch_half_pixel"] if settings["mode"] == "linear" else []
    settings["coordinate_transformation_mode"] = g.one("asymmetric", *grids)
    g.op("Resize", x, None, g.const([1, 1, *(g.one(1, 2, 2, 0.5, 4) for _ in range(x.rank - 2))], F32), **settings)


@move
def norm(g: Graph) -> None:
    x = g.pick("f", range(2, 6))
    axis = g.one(-1, -1, g.axis(x))
    y = g.one(
        lambda: batch_norm(g, x),
        lambda: g.op("InstanceNormalization", x, g.weight(x.shape[1:2]), g.weight(x.shape[1:2]), epsilon=0.01),
        lambda: g.op("LayerNormalization", x, g.weight(x.shape[axis:]), axis=axis, epsilon=0.01),
    )()
    affine_tail(g, y)


@move
def recurrence(g: Graph) -> None:
    x = g.pick("f", [3])
    op, gates = g.one(("LSTM", 4), ("GRU", 3), ("RNN", 1))
    direction = g.one("forward", "reverse", "bidirectional")
    ways, hidden = 1 + (direction == "bidirectional"), g.one(1, 2, 3)
    weights = [g.weight([ways, gates * hidden, inner]) for inner in (x.shape[2], hidden)]
    bias = g.one(None, g.weight([ways, 2 * gates * hidden]))
    lengths = g.const([g.rng.randint(1, x.least[0]) for _ in range(x.shape[1])], I32) if g.chance(0.3) else None
    start = g.weight([ways, x.shape[1], hidden]) if g.chance(0.3) else None
    settings = {"linear_before_reset": g.one(0, 1)} if op == "GRU" else {}
    g.ops(op, [x, *weights, bias, lengths, start], 2, hidden_size=hidden, direction=direction, **settings)


@move
def resize_by_size(g: Graph) -> None:
    x = g.pick("f", [4])
    settings = {"mode": g.one("nearest", "linear", "linear", "cubic")}
    grids = ["half_pixel", "align_corners", "pytorch_half_pixel"] if settings["mode"] != "nearest" else []
    settings["coordinate_transformation_mode"] = g.one("asymmetric", *grids)
    settings["nearest_mode"] = "floor"
    sizes = [g.formula() if g.chance(0.3) else g.const([g.one(1, 2, 4, 8)]) for _ in range(2)]
    need(all(0 < array <= 20 for size in sizes for array in size.arrays))
    g.op("Resize", x, None, None, g.op("Concat", g.size(x, 0), g.size(x, 1), *sizes, axis=0), **settings)


@move
def quantised(g: Graph) -> None:
    x = g.pick("f", range(1, 5))
    axis = g.axis(x)
    shape = g.one([], [x.shape[axis] or 1])
    dtype = np.dtype(g.one("uint8", "int8"))
    scale, zero = g.const(np.abs(g.random_array(shape, F32)) / 16 + 1 / 64, F32), g.weight(shape, dtype)
    codes = g.op("QuantizeLinear", x, scale, zero, axis=axis) if g.chance(0.6) else g.weight(x.least, dtype)
    g.either_way(g.one("Add", "Mul", "MatMul"), x, g.op("DequantizeLinear", codes, scale, zero, axis=axis))


@move
def rarer_layer(g: Graph) -> None:
    x = g.pick("f", range(2, 5))
    grid = {"padding_mode": g.one("zeros", "border", "reflection"), "align_corners": g.one(0, 1)}
    y = g.one(
        lambda: g.op("LRN", x, size=g.one(1, 3), alpha=0.5),
        lambda: g.op("LpNormalization", x, axis=g.axis(x), p=g.one(1, 2)),
        lambda: g.op("LpPool", x, kernel_shape=[min(size, 2) for size in x.least[2:]] or [1]),
        lambda: g.op("DepthToSpace", x, blocksize=2, mode=g.one("DCR", "CRD")),
        lambda: g.op("SpaceToDepth", x, blocksize=2),
        lambda: g.op("GridSample", x, g.weight([x.shape[0], 2, 3, 2]), **grid),
        lambda: g.op(g.one("Mish", "Gelu", "HardSwish", "Celu", "Shrink", "ThresholdedRelu", "Atan", "Asinh"), x),
        lambda: g.op("Hardmax", x, axis=g.axis(x)),
    )()
    affine_tail(g, y)


@move
def einsum(g: Graph) -> None:
    x = g.pick("f", range(1, 5))
    y = g.one(x, g.pick("f", range(1, 5)), g.weight([g.one(*x.least), 2]))
    left = g.rng.sample("abcde", x.rank)
    right: list[str] = []
    for axis in range(y.rank):
        sizes = [array.shape[axis] for array in y.arrays]
        alike = [left[own] for own in range(x.rank) if [array.shape[own] for array in x.arrays] == sizes]
        right.append(g.one("vwxyz"[axis], *2 * [letter for letter in alike if letter not in right]))
    letters = sorted({*left, *right})
    kept = g.rng.sample(letters, g.rng.randint(0, min(len(letters), 4)))
    g.op("Einsum", x, y, equation=f"{''.join(left)},{''.join(right)}->{''.join(kept)}")


@move
def rarer_indexing(g: Graph) -> None:
    x = g.pick("fi", range(1, 5))
    axis = g.axis(x)
    kept = g.const([g.chance(0.7) for _ in range(x.least[axis])], BOOL)
    g.one(
        lambda: g.op("OneHot", g.cast(g.pick("i"), I64), g.const(g.one(3, 5)), g.const([0, 1], F32), axis=g.one(0, -1)),
        lambda: g.op("Compress", x, kept, axis=axis),
        lambda: g.op("EyeLike", x, k=g.one(0, 1, -1)),
        lambda: g.op("ReverseSequence", x, g.const([g.rng.randint(1, x.least[0]) for _ in range(x.least[-1])])),
        lambda: g.op(g.one("BitwiseAnd", "BitwiseOr", "BitwiseXor"), x, g.other(x)),
        lambda: g.op("Pad", x, g.op("Concat", g.formula(), g.const([0] * (2 * x.rank - 1)), axis=0)),
        lambda: g.op("Tile", x, g.op("Concat", g.const([1] * (x.rank - 1)), g.formula(), axis=0)),
    )()


# Formulas that passes recognise, and their near misses


@move
def spelled_norm(g: Graph) -> None:
    x = g.pick("f", range(1, 6))
    axes = g.one([-1], [-1], g.axes(x.rank), list(range(g.rng.randrange(x.rank), x.rank)))
    centred = g.op("Sub", x, g.reduce("ReduceMean", x, axes, g.near(1, 0))) if g.chance(0.7) else x
    squares = g.op("Pow", centred, g.number(g.near(2, 4), x)) if g.chance(0.5) else g.op("Mul", centred, centred)
    variance = g.reduce("ReduceMean", squares, g.near(axes, g.axes(x.rank)), g.near(1, 0))
    size = g.op("Sqrt", g.either_way("Add", variance, g.number(g.one(0.01, 0.5), x)))
    top = g.near(centred, x)
    affine_tail(g, g.op("Div", top, size) if g.chance(0.5) else g.either_way("Mul", top, g.op("Reciprocal", size)))


@move
def spelled_group_norm(g: Graph) -> None:
    x = g.pick("f", range(2, 6))
    groups = g.one(1, 2, 3, x.least[1])
    ones, zeros = g.const(np.full(groups, g.near(1, 2)), F32), g.const(np.zeros(groups), F32)
    y = g.op("InstanceNormalization", g.reshape(x, [0, groups, -1]), ones, zeros, epsilon=0.01)
    affine_tail(g, g.op("Reshape", y, g.op("Shape", g.near(x, g.pick()))))


@move
def spelled_activation(g: Graph) -> None:
    x = g.pick("f")
    twin = g.near(x, g.pick(like=x))

    def times(a: Value, number: float) -> Value:
        return g.either_way("Mul", a, g.number(g.near(number, number * 1.01, -number), x))

    def plus(a: Value, number: float) -> Value:
        return g.either_way("Add", a, g.number(g.near(number, number * 1.01), x))

    def cubic() -> Value:
        return g.either_way("Add", x, times(g.op("Pow", x, g.number(3, x)), 0.044715))

    gate = g.one(
        lambda: times(plus(g.op("Erf", g.op("Div", x, g.number(g.near(math.sqrt(2), 1.4), x))), 1), 0.5),
        lambda: times(plus(g.op("Tanh", times(cubic(), math.sqrt(2 / math.pi))), 1), 0.5),
        lambda: g.op("Sigmoid", x),
        lambda: g.op("HardSigmoid", x, alpha=g.near(1 / 6, 0.2), beta=g.near(0.5, 0.6)),
        lambda: times(g.op("Clip", plus(x, 3), g.const(0, F32), g.const(g.near(6, 4), F32)), 1 / 6),
    )()
    g.either_way("Mul", twin, gate)


@move
def prelu(g: Graph) -> None:
    x = g.pick("f")
    slope = g.beside(x) if g.chance(0.5) else g.number(g.one(0.1, 1.5, -0.5, 0), x)
    g.one(
        lambda: g.op("PRelu", x, slope),
        lambda: g.either_way(g.near("Max", "Min"), x, g.either_way("Mul", x, slope)),
        lambda: g.op("Where", g.op(g.near("Less", "Greater"), x, g.number(0, x)), g.op("Mul", x, slope), x),
        lambda: g.op(g.one("Sub", "Add"), g.op("Relu", x), g.op("Mul", g.op("Relu", g.op("Neg", x)), slope)),
    )()


@move
def attention(g: Graph) -> None:
    query = g.pick("f", (3, 4, 5))
    key, value = (g.one(query, g.pick(ranks=[query.rank], like=query), g.op("Tanh", query)) for _ in range(2))
    key = g.near(key, g.reduce("ReduceMax", key, [g.rng.randrange(key.rank - 1)]))
    swap = [*range(query.rank - 2), query.rank - 1, query.rank - 2]
    scores = g.op("MatMul", query, g.op("Transpose", key, perm=swap))
    for _ in range(g.rng.randint(0, 3)):
        hidden = g.const(g.beside(scores).arrays[0] > 0.5, BOOL)
        scores = g.one(
            lambda s=scores: g.op(g.one("Mul", "Div"), s, g.number(g.one(0.5, 2, math.sqrt(query.least[-1]), -1), s)),
            lambda s=scores: g.either_way("Add", s, g.other(s)),
            lambda s=scores, h=hidden: g.op("Where", h, g.const(-30, F32), s),
            lambda s=scores: g.op("Transpose", s, perm=swap),
        )()
    g.op("MatMul", g.op("Softmax", scores, axis=g.near(-1, -2)), value)


@move
def shuffle(g: Graph) -> None:
    x = g.pick("f", [4])
    n, channels, height, width = g.sizes(x)
    if g.chance(0.5):
        perm = g.near(g.one([0, 1, 4, 2, 5, 3], [0, 3, 4, 1, 5, 2]), g.rng.sample(range(6), 6))
        cut = [n, -1, 2, 2, height, width] if perm[1] == 1 else [n, 2, 2, -1, height, width]
    else:
        perm, cut = g.one([0, 1, 3, 5, 2, 4], [0, 3, 5, 1, 2, 4]), [n, channels, -1, 2, x.least[3] // 2, 2]
    y = g.op("Transpose", g.reshape(x, g.near(cut, [*cut[:4], cut[5], cut[4]])), perm=perm)
    g.reshape(y, g.one([0, 0, -1], [0, -1, 2], [0, -1, y.least[4], y.least[5]]))


# Control flow


def verdict(g: Graph) -> Value:
    if g.chance(0.4):
        return g.op("Squeeze", g.op(g.one("Greater", "Equal", "Less"), g.formula(), g.const(g.one(1, 2, 3))))
    x = g.pick("fi", range(1, 6))
    return g.op("Greater", g.reduce("ReduceSum", x, list(range(x.rank)), 0), g.const(0, x.dtype))


@move
def branch(g: Graph) -> None:
    condition = g.const(g.chance(0.5), BOOL) if g.chance(0.15) else verdict(g)
    then, otherwise = g.block(), g.block()
    firsts = [then.pick() for _ in range(g.rng.randint(1, 2))]
    seconds = [otherwise.pick(ranks=[x.rank], like=x) for x in firsts]
    g.ops(
        "If", [condition], len(firsts), then_branch=then.closed([], firsts), else_branch=otherwise.closed([], seconds)
    )


def next_state(body: Graph, state: Value, states: list[Value]) -> Value:
    if body.chance(0.3):
        return body.one(*(other for other in states if (other.dtype, other.rank) == (state.dtype, state.rank)))
    new = body.pick(ranks=[state.rank], like=state)
    if body.chance(0.15):
        return body.op("Concat", state, new, axis=body.axis(state))
    return (
        body.op("Xor" if state.dtype == BOOL else body.one("Add", "Sub", "Max"), state, new)
        if body.chance(0.6)
        else new
    )


@move
def loop(g: Graph) -> None:
    trips = g.op("Squeeze", g.formula()) if g.chance(0.4) else g.const(g.one(0, 1, 2, 3, 4))
    need(all(array <= 6 for array in trips.arrays))
    starts = [g.near(x, g.beside(x)) for x in (g.pick() for _ in range(g.rng.randint(1, 3)))]
    trip, goes_on = (g.declare([np.asarray(first)] * (2 * SETS)) for first in (0, True))
    states = [g.declare(list(x.arrays)) for x in starts]
    body = g.block(trip, *states)
    nexts = [next_state(body, state, states) for state in states]
    stacked = [body.pick() for _ in range(g.one(0, 0, 1))]
    again = g.one(lambda: goes_on, lambda: verdict(body), lambda: body.op("Less", trip, g.const(1)))()
    graph = body.closed([trip, goes_on, *states], [again, *nexts, *stacked])
    first = verdict(g) if g.chance(0.2) else g.const(True, BOOL)
    g.ops("Loop", [trips, first, *starts], len(nexts) + len(stacked), body=graph)


@move
def scan(g: Graph) -> None:
    x = g.pick("fi", range(1, 5))
    axis = g.rng.randrange(x.rank)
    start = g.reduce("ReduceMax", x, [axis], 0)
    state, item = g.declare(list(start.arrays)), g.declare([np.asarray(a.take(0, axis)) for a in x.arrays])
    body = g.block(state, item)
    graph = body.closed([state, item], [body.op("Sub", item, state), body.pick()])
    ways = {"scan_input_directions": [g.one(0, 1)], "scan_output_directions": [g.one(0, 1)]}
    g.ops("Scan", [start, x], 2, body=graph, num_scan_inputs=1, scan_input_axes=[axis], **ways)


# Cases


def add_inputs(g: Graph) -> list[onnx.ValueInfoProto]:
    table = {name: g.rng.sample(g.one([1, 2, 5], [1, 3, 4], [2, 4, 6], [3, 4, 7]), SETS) for name in "nmk"}
    share = g.one(0.0, 0.25, 0.4, 0.6)
    dims: list[Any] = [
        g.one(*table) if g.chance(share) else g.one(1, 2, 3, 4, 4, 6) for _ in range(g.one(1, 2, 2, 3, 3, 4, 4, 4))
    ]
    infos = []
    for i in range(g.rng.randint(1, 3)):
        own = [g.near(dim, 1, "k") for dim in dims][g.near(0, 1) :] if i else dims
        dtype = np.dtype(g.one("float32", "float32", "int64", "int32", "bool", "uint8")) if i else F32
        shapes = [[table[dim][k] if dim in table else dim for dim in own] for k in range(SETS)]
        g.pool.insert(0, g.declare(2 * [g.random_array(shape, dtype) for shape in shapes], "x"))
        infos.append(g.pool[0].info(own))
    return infos


def random_model(rng: random.Random, float16: bool) -> tuple[onnx.ModelProto, list[Value], list[Value]]:
    g = Graph(rng, rng.choice([13, 14, 17, 18, 21]), rng.sample(MOVES, rng.choice([3, 5, 8, len(MOVES)])), float16)
    inputs = add_inputs(g)
    g.grow(rng.randint(5, 25))
    need(5 <= len(g.nodes) <= 30)
    read = {name for node in g.nodes for name in names_read(node)}
    made = [value for value in g.pool[len(inputs) :] if value.rank <= 5]
    outputs = [value for value in made if g.chance(0.06 if value.name in read else 0.9)]
    need(outputs)
    weights = [numpy_helper.from_array(c.arrays[0], c.name) for c in g.constants if c.name in read]
    model = g.model(helper.make_graph(g.nodes, "random", inputs, [value.info() for value in outputs], weights))
    return model, [g.values[info.name] for info in inputs], outputs


def write_case(folder: Path, seed: int, float16: bool) -> None:
    rng = random.Random(seed)
    while True:
        try:
            model, inputs, stepwise = random_model(rng, float16)
        except UnfitError:
            continue
        try:
            onnx.checker.check_model(model, full_check=True)
            runner = session(model)
            results = [runner.run(None, {x.name: x.arrays[k] for x in inputs}) for k in range(SETS)]
            # Even with optimisations off, onnxruntime drops the integer from float -> integer -> bool.
            for k, outputs in enumerate(results):
                for whole, value in zip(outputs, stepwise, strict=True):
                    np.testing.assert_array_equal(whole, value.arrays[k])
        except Exception:  # noqa: S112 - as a whole, it is not valid ONNX, or onnxruntime misreads it
            continue
        break
    for k, outputs in enumerate(results):
        data = folder / f"test_data_set_{k}"
        data.mkdir(parents=True, exist_ok=True)
        for kind, arrays in (("input", [x.arrays[k] for x in inputs]), ("output", outputs)):
            for i, array in enumerate(arrays):
                onnx.save_tensor(numpy_helper.from_array(array), data / f"{kind}_{i}.pb")
    onnx.save(model, folder / "model.onnx")
    if float16:
        (folder / "case.json").write_text(json.dumps({"float16": True}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("--float16", action="store_true")
    args = parser.parse_args()
    with np.errstate(all="ignore"):
        for seed in range(args.first_seed, args.first_seed + args.count):
            write_case(args.out / f"random_{seed:05}", seed, args.float16)


if __name__ == "__main__":
    main()
