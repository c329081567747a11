#!/usr/bin/env python3
"""Write small models whose conversion could cost out of all proportion: make_growth.py OUT KIND-SIZE..."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from harness import Arrays, random_floats, write_onnx

Recipe = tuple[str, Arrays, Arrays]  # the graph, its weights, and inputs to run it on


def doubling(count: int, twin: str = "Identity") -> Recipe:
    steps = " ".join(f"w{i} = {twin}(v{i})  v{i + 1} = Concat <axis = 0> (v{i}, w{i})" for i in range(count))
    return f"g (float[1] x) => (float[?] y) {{ {steps} y = Add(x, v{count}) }}", {"v0": random_floats(1)}, {}


def ranges(count: int) -> Recipe:
    steps = " ".join(f"r{i} = Range(s{i}, end, step)  y{i + 1} = Max(y{i}, r{i})" for i in range(count))
    weights = {f"s{i}": i / 10_000 for i in range(count)} | {"end": 250_000, "step": 1}
    text = f"g (float[1] y0) => (float[?] y{count}) {{ {steps} }}"
    return text, {name: np.array(value, np.float32) for name, value in weights.items()}, {}


def sines(count: int) -> Recipe:
    steps = " ".join(f"v{i + 1} = Sin(v{i})" for i in range(count))
    return f"g (float[1] x) => (float[?] y) {{ {steps} y = Add(x, v{count}) }}", {"v0": random_floats(500_000)}, {}


def dft(length: int) -> Recipe:
    return f"g (float[1,{length},1] x) => (float[] y) {{ y = DFT(x) }}", {}, {"x": random_floats(1, length, 1)}


def unique(length: int) -> Recipe:
    return f"g (float[{length}] x) => (float[?] y) {{ y = Unique(x) }}", {}, {}


def inputs(count: int) -> Recipe:
    names = [f"x{i}" for i in range(count)]
    text = f"g ({', '.join(f'float[n,2] {x}' for x in names)}) => (float[n,2] y) {{ y = Sum({', '.join(names)}) }}"
    return text, {}, dict.fromkeys(names, random_floats(1, 2))


def rnn(count: int) -> Recipe:
    step = "x{0} = Gather(x, t{0})  a{0} = MatMul(x{0}, w)  b{0} = MatMul(h{0}, w)  c{0} = Add(a{0}, b{0})"
    steps = " ".join(f"{step.format(i)}  h{i + 1} = Tanh(c{i})" for i in range(count))
    states = ", ".join(f"h{i + 1}" for i in range(count))
    text = f"g (float[{count},1,4] x, float[1,4] h0) => (float[?,4] y) {{ {steps} y = Concat <axis = 0> ({states}) }}"
    return text, {f"t{i}": np.array(i) for i in range(count)} | {"w": random_floats(4, 4)}, {}


def main() -> None:
    makers: list[Callable[[int], Recipe]] = [doubling, ranges, sines, dft, unique, inputs, rnn]
    kinds = {make.__name__: make for make in makers}
    for name in sys.argv[2:]:
        kind, size = name.split("-")
        text, weights, data = kinds[kind](int(size))
        folder = Path(sys.argv[1]) / name
        folder.mkdir(parents=True, exist_ok=True)
        write_onnx(folder / "model.onnx", text, 17, **weights)
        np.savez(folder / "inputs.npz", allow_pickle=False, **data)


if __name__ == "__main__":
    main()
