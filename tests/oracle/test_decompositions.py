"""An op without a kernel is defined by its decomposition alone. Each gives what the formula beside its sample gives."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from coreml_judge.ops import recurrent
from harness import ROOT

HEADER, SAMPLES = (ROOT / "tests/unit/decompositions.txt").read_text().split("\n\n")
WITH_FORMULA = [line for line in SAMPLES.splitlines() if "//" in line]
SAMPLE = re.compile(r"(?P<setup>.*?)(?P<call>(?P<op>[\w.]+)\([^()]*\)) +// (?P<formula>.*)")


def by_onnxruntime(op, *operands, results=1, **attributes):
    feed = {f"x{i}": operand.numpy() for i, operand in enumerate(operands)}
    node = onnx.helper.make_node(op, list(feed), [f"y{i}" for i in range(results)], **attributes)
    types = {name: onnx.helper.np_dtype_to_tensor_dtype(array.dtype) for name, array in feed.items()}
    inputs = [onnx.helper.make_tensor_value_info(name, types[name], array.shape) for name, array in feed.items()]
    graph = onnx.helper.make_graph([node], op, inputs, [onnx.ValueInfoProto(name=name) for name in node.output])
    opset = onnx.helper.make_opsetid("", 23 if op == "RotaryEmbedding" else 17)
    model = onnx.helper.make_model(graph, opset_imports=[opset], ir_version=10)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)


def by_the_judge(layer, x, initial_h, weight, **options):
    operands = {"x": x, "initial_h": initial_h, "weight_ih": weight, "weight_hh": weight}
    arrays = {name: operand.numpy() for name, operand in operands.items()}
    return getattr(recurrent, layer)(**arrays, direction="forward", output_sequence=True, **options)


def sample_inputs(flexible_size):
    """Multiples of a quarter in [-2, 2), or integers four times those. Any tensor of 16 elements has them all."""
    generator, inputs = np.random.default_rng(flexible_size), {}
    for name, dtype, sizes in re.findall(r"input %(\w+): (\w+)\[(.*)\]", HEADER):
        shape = [flexible_size if size == "n" else int(size) for size in sizes.split(", ")]
        count = np.prod(shape)
        steps = generator.permutation(max(count, 16))[:count].reshape(shape) % 16 - 8
        inputs[name] = (steps / 4).astype(np.float32) if dtype == "fp32" else steps.astype(dtype)
    return inputs


@pytest.mark.parametrize("flexible_size", [2, 5])
@pytest.mark.parametrize("sample", [SAMPLE.fullmatch(line) for line in WITH_FORMULA], ids=lambda sample: sample["op"])
def test_an_op_gives_what_its_formula_gives(graphmill, sample, flexible_size):
    inputs = sample_inputs(flexible_size)
    scope = {"torch": torch, "F": torch.nn.functional, "onnx": by_onnxruntime, "core_ml": by_the_judge}
    wanted = eval(sample["formula"], scope | {name: torch.from_numpy(array) for name, array in inputs.items()})
    wanted = [wanted] if torch.is_tensor(wanted) else wanted

    results = [f"%result{i}" for i in range(len(wanted))]
    lines = [HEADER, sample["setup"], f"{', '.join(results)} = {sample['call']}", *(f"output {r}" for r in results)]
    (graphmill.folder / "sample.mil").write_text("\n".join(lines))
    for found, expected in zip(graphmill.run("sample.mil", inputs).values(), wanted, strict=True):
        np.testing.assert_allclose(found, np.asarray(expected), rtol=1e-5, atol=1e-5, strict=True)
