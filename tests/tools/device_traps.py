#!/usr/bin/env python3
"""Converts models at the default precision, and counts forms that the judge accepts and devices do badly.

Usage: device_traps.py [CASES...] [--graphmill PATH]. Small models of its own, one for each trap, are always tried.
Each trap was reported by users of Apple's runtime; none was reproduced here. Exits 1 if any is found.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from cases import find_cases
from coreml_judge.ir import Block, Op, Value
from coreml_judge.package import open_package
from coreml_judge.reader import read_program

HEADS = "float[1,2,3,8] q, float[1,2,3,8] k, float[1,2,3,8] v"
PROBES = {
    "power_of_two": "(float[4] x) => (float[4] y) <float two = {2.0}> { y = Pow(two, x) }",
    "causal": f"({HEADS}) => (float[1,2,3,8] y) {{ y = Attention<is_causal=1>(q, k, v) }}",
    "bool_mask": f"({HEADS}, bool[3,3] mask) => (float[1,2,3,8] y) {{ y = Attention(q, k, v, mask) }}",
    "rms_norm": """(float[1,3,2] x) => (float[1,3,2] y) <float[2,2] w = {1,2,3,4}, float[2] g = {1,2}>
        { a = MatMul(x, w) n = RMSNormalization(a, g) y = MatMul(n, w) }""",
    "mish": """(float[1,1,4,4] x) => (float[1,1,4,4] y) <float[1,1,1,1] w = {2}>
        { a = Conv(x, w) m = Mish(a) y = Conv(m, w) }""",
    "first_token": "(float[1,9,4] x) => (float[1,4] y) <int64 i = {0}> { r = Relu(x) y = Gather<axis=1>(r, i) }",
    "quantised_output": """(float[2] x) => (float[2] y, float[2,2] w) <int8[2,2] q = {1,2,3,4}, float s = {0.1}>
        { y = Relu(x) w = DequantizeLinear(q, s) }""",
    "quantised_bias": """(float[2,4] x) => (float[2,4] y) <int8[4] q = {1,2,3,4}, float s = {0.1}>
        { b = DequantizeLinear(q, s) y = Add(x, b) }""",
}
# Float32 that only works out sizes or indices is not counted.
LARGE_OPS = {"conv", "conv_transpose", "linear", "matmul", "softmax", "layer_norm", "quantize", "dequantize"}
ROW_OPS = {"reduce_mean", "reduce_sum", "rsqrt", "log", "exp"}


def masking_ops(body: Block) -> set[Op]:
    """Attention, and the sums and choices that lead to a softmax."""
    found: set[Op] = set()
    scores: set[Value] = set()
    for op in reversed(list(body.walk())):
        is_end = op.type in ("softmax", "scaled_dot_product_attention")
        if is_end or (op.type in ("add", "select", "cast") and op.outputs[0] in scores):
            found.add(op)
            scores.update(value for values in op.inputs.values() for value in values)
    return found


def traps_of(op: Op, body: Block, masking: set[Op]) -> Iterator[str]:
    result = op.outputs[0]
    constants = {name: v.data for name, values in op.inputs.items() for v in values if v.data is not None}
    if op.type == "pow" and "x" in constants and np.all(constants["x"] == 2):
        yield "pow of constant 2"
    if op in masking and any(data.dtype == np.float16 and np.isneginf(data).any() for data in constants.values()):
        yield "float16 -inf mask"
    computed_in = (op.inputs["input"][0] if op.type == "quantize" else result).type.dtype
    if op.type in LARGE_OPS | ROW_OPS and computed_in == "fp32":
        yield "float32 island"
    if op.type == "gather" and result.type.dtype == "fp16" and np.size(constants.get("indices", ())) == 1:
        yield "gather for a slice"
    if op.type.startswith("constexpr_") and (result.type.rank < 2 or result in body.outputs):
        yield "compressed vector or output"


def count_traps(graphmill: str, model: Path, flags: list[str], package: Path) -> Counter[str]:
    command = [graphmill, "convert", str(model), "-o", str(package), *flags]
    if subprocess.run(command, capture_output=True, check=False).returncode != 0:
        return Counter(["refused"])
    bodies = {each.body: masking_ops(each.body) for each in read_program(open_package(package)).values()}
    return Counter(
        trap for body, masking in bodies.items() for op in body.walk() for trap in traps_of(op, body, masking)
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", type=Path)
    parser.add_argument("--graphmill", default="build/bin/graphmill")
    args = parser.parse_args()
    models = {case.name: (case.model, case.shape_flags()) for case in find_cases(args.cases)}
    affected = 0
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in PROBES.items():
            models[name] = (Path(scratch, f"{name}.onnx"), [])
            onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 23]> g {text}'), models[name][0])
        for name, (model, flags) in models.items():
            if traps := count_traps(args.graphmill, model, flags, Path(scratch, "model.mlpackage")):
                print(f"{name}: {dict(traps)}")
                affected += 1
    print(f"{affected} of {len(models)} models have a device trap")
    return int(affected > 0)


if __name__ == "__main__":
    sys.exit(main())
