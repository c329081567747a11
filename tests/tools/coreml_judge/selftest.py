"""Shows that the judge accepts good packages and catches corrupted ones: python -m coreml_judge.selftest"""

import contextlib
import io
import json
import logging
import shutil
import struct
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from . import JudgeError, check, predict
from .apple import FeatureTypes_pb2, MIL_pb2, Model_pb2, ct, mil, types

_MODEL = "Data/com.apple.CoreML/model.mlmodel"
_WEIGHTS = "Data/com.apple.CoreML/weights/weight.bin"
_KERNEL = np.linspace(-1, 1, 12, dtype=np.float32).reshape(4, 3, 1, 1)
_INPUTS = {"x": np.linspace(-2, 2, 24, dtype=np.float32).reshape(2, 3, 2, 2), "rows": np.array([1, 0], np.int32)}


def _write_good_package(path: Path) -> None:
    """y = relu(conv(x))[rows] and z = fp16(x) squared, with a flexible batch."""
    mb = mil.Builder
    specs = [mb.TensorSpec((mil.get_new_symbol(), 3, 2, 2)), mb.TensorSpec((2,), types.int32)]

    @mb.program(input_specs=specs, opset_version=ct.target.iOS17)
    def program(x: mil.Var, rows: mil.Var) -> tuple:
        active = mb.relu(x=mb.conv(x=x, weight=mb.const(val=_KERNEL, name="w"), name="c"), name="r")
        half = mb.cast(x=x, dtype="fp16", name="h")
        return mb.gather(x=active, indices=rows, name="y"), mb.mul(x=half, y=half, name="z")

    inputs = [ct.TensorType("x", (ct.RangeDim(1, 4, 2), 3, 2, 2)), ct.TensorType("rows", (2,), np.int32)]
    logging.getLogger("coremltools").setLevel(logging.ERROR)
    with contextlib.redirect_stderr(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        options = {
            "pass_pipeline": ct.PassPipeline.EMPTY,
            "compute_precision": ct.precision.FLOAT32,
            "skip_model_load": True,
        }
        ct.convert(program, inputs=inputs, minimum_deployment_target=ct.target.iOS17, **options).save(str(path))


class _Victim:
    """A copy of the good package, open for editing."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.manifest = json.loads((root / "Manifest.json").read_text())
        self.weights = bytearray((root / _WEIGHTS).read_bytes())
        self.spec = Model_pb2.Model.FromString((root / _MODEL).read_bytes())
        self.function = self.spec.mlProgram.functions["main"]
        self.block = self.function.block_specializations[self.function.opset]
        self.x = self.spec.description.input[0].type.multiArrayType

    def save(self) -> None:
        (self.root / "Manifest.json").write_text(json.dumps(self.manifest))
        (self.root / _WEIGHTS).write_bytes(self.weights)
        (self.root / _MODEL).write_bytes(self.spec.SerializeToString())

    def op(self, name: str) -> MIL_pb2.Operation:
        return next(op for op in self.block.operations if op.outputs[0].name == name)

    def type_of(self, name: str) -> MIL_pb2.TensorType:
        return self.op(name).outputs[0].type.tensorType

    def constant(self, name: str, param: str) -> MIL_pb2.Value:
        return self.op(self.op(name).inputs[param].arguments[0].name).attributes["val"]

    def bind(self, name: str, param: str, value: str) -> None:
        self.op(name).inputs[param].CopyFrom(MIL_pb2.Argument(arguments=[{"name": value}]))

    def poke(self, offset: int, value: int) -> None:
        struct.pack_into("<I", self.weights, offset, value)

    def move_to_opset(self, opset: str) -> None:
        self.function.block_specializations[opset].CopyFrom(self.block)
        del self.function.block_specializations[self.function.opset]
        self.function.opset = opset

    def raise_rank(self, name: str) -> None:
        self.type_of(name).dimensions.extend([MIL_pb2.Dimension(constant={"size": 1})] * 2)
        self.type_of(name).rank += 2


# What is wrong, the words that the verdict must contain, and how to bring it about.
_CORRUPTIONS: list[tuple[str, str, Callable[[_Victim], object]]] = [
    ("manifest without a root model", "rootModelIdentifier", lambda v: v.manifest.pop("rootModelIdentifier")),
    ("manifest from the future", "fileFormatVersion", lambda v: v.manifest.update(fileFormatVersion="2.0.0")),
    ("blob header version", "header version", lambda v: v.poke(4, 1)),
    ("blob not counted in the header", "counted in the header", lambda v: v.poke(0, 0)),
    ("blob sentinel", "sentinel", lambda v: v.poke(64, 0)),
    ("blob dtype", "holds fp16", lambda v: v.poke(68, 1)),
    ("blob size", "takes 48 bytes", lambda v: v.poke(72, 44)),
    ("blob data misaligned", "64-byte aligned", lambda v: v.poke(80, 124)),
    ("weight file cut short", "past the end", lambda v: v.weights.__delitem__(slice(150, None))),
    (
        "offset of data, not metadata",
        "offset 128",
        lambda v: setattr(v.op("w").attributes["val"].blobFileValue, "offset", 128),
    ),
    (
        "opset newer than the model",
        "needs specificationVersion 8",
        lambda v: setattr(v.spec, "specificationVersion", 7),
    ),
    ("op newer than the opset", "needs CoreML8", lambda v: setattr(v.op("r"), "type", "slice_update")),
    ("parameter newer than the opset", "no parameter 'validate_indices'", lambda v: v.move_to_opset("CoreML6")),
    ("unknown op", "not a MIL op", lambda v: setattr(v.op("r"), "type", "Relu")),
    ("ONNX-style name", "not a MIL identifier", lambda v: setattr(v.op("c").outputs[0], "name", "/conv/out:0")),
    ("reserved name", "reserved word", lambda v: setattr(v.op("c").outputs[0], "name", "state")),
    ("name defined twice", "defined twice", lambda v: setattr(v.op("r").outputs[0], "name", "c")),
    ("use before definition", "not defined before", lambda v: v.bind("r", "x", "y")),
    ("wrong declared size", "is declared", lambda v: setattr(v.type_of("c").dimensions[1].constant, "size", 5)),
    ("static size declared unknown", "is declared", lambda v: v.type_of("c").dimensions[1].unknown.SetInParent()),
    ("wrong declared dtype", "is declared", lambda v: setattr(v.type_of("r"), "dataType", MIL_pb2.FLOAT16)),
    ("mixed operand dtypes", "same data type", lambda v: v.bind("z", "y", "x")),
    ("rank 6", "rank limit", lambda v: v.raise_rank("r")),
    ("int64 tensor", "no int64", lambda v: setattr(v.type_of("r"), "dataType", MIL_pb2.INT64)),
    ("float64 tensor", "no fp64", lambda v: setattr(v.type_of("r"), "dataType", MIL_pb2.FLOAT64)),
    ("computed const parameter", "must be const", lambda v: v.bind("c", "strides", "rows")),
    ("default left out", "missing: dilations", lambda v: v.op("c").inputs.pop("dilations")),
    (
        "pad without pad_type custom",
        "pad_type custom",
        lambda v: v.constant("c", "pad").immediateValue.tensor.ints.values.__setitem__(0, 1),
    ),
    (
        "immediate in the wrong field",
        "TensorValue.ints",
        lambda v: v.constant("c", "groups").immediateValue.tensor.longInts.values.append(1),
    ),
    (
        "output described under another name",
        "function has",
        lambda v: setattr(v.spec.description.output[0], "name", "out"),
    ),
    (
        "input described with another dtype",
        "described as int32",
        lambda v: setattr(v.x, "dataType", FeatureTypes_pb2.ArrayFeatureType.INT32),
    ),
    (
        "bool input",
        "passes only",
        lambda v: (
            v.function.inputs.add(name="b", type={"tensorType": {"dataType": "BOOL"}}),
            v.spec.description.input.add(name="b", type={"multiArrayType": {}}),
        ),
    ),
    ("default shape outside the range", "not within", lambda v: v.x.shape.__setitem__(0, 9)),
    ("unbounded range", "upper bound", lambda v: setattr(v.x.shapeRange.sizeRanges[0], "upperBound", -1)),
    ("range on a static dimension", "function has", lambda v: setattr(v.x.shapeRange.sizeRanges[1], "upperBound", 8)),
]

_BAD_CALLS = [
    ("batch outside the range", "model allows", {"x": np.zeros((5, 3, 2, 2), np.float32)}),
    ("negative gather index", "from iOS17", {"rows": np.array([-1, 0], np.int32)}),
    ("gather index past the end", "out of bounds", {"rows": np.array([2, 0], np.int32)}),
    ("unknown input", "takes the inputs", {"w": _KERNEL}),
]


def _is_caught(what: str, words: str, action: Callable[..., object], *arguments: object) -> bool:
    try:
        action(*arguments)
        verdict = "accepted"
    except JudgeError as error:
        verdict = str(error)
    print(f"{'caught' if words in verdict else 'MISSED'}  {what}: {verdict[:150]}")
    return words in verdict


def _corrupt_and_check(good: Path, corrupt: Callable[[_Victim], object]) -> None:
    victim = _Victim(shutil.copytree(good, good.with_name("bad.mlpackage"), dirs_exist_ok=True))
    corrupt(victim)
    victim.save()
    check(victim.root)


def _check_good_package(good: Path) -> None:
    expected = np.einsum("nchw,oc->nohw", _INPUTS["x"], _KERNEL[..., 0, 0]).clip(0)[_INPUTS["rows"]]
    np.testing.assert_allclose(predict(good, _INPUTS)["y"], expected, atol=1e-6)
    overflowed = predict(good, _INPUTS | {"x": np.full((3, 3, 2, 2), 300, np.float32)})["z"]
    np.testing.assert_array_equal(overflowed, np.full((3, 3, 2, 2), np.inf, np.float16), strict=True)
    _corrupt_and_check(good, lambda victim: None)
    print("ok      the good package is accepted, computes the right values and shows float16 overflow")


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        good = Path(folder) / "good.mlpackage"
        _write_good_package(good)
        _check_good_package(good)
        caught = [_is_caught(what, words, _corrupt_and_check, good, how) for what, words, how in _CORRUPTIONS]
        caught += [_is_caught(what, words, predict, good, _INPUTS | change) for what, words, change in _BAD_CALLS]
    print(f"{sum(caught)} of {len(caught)} faults caught")
    return 0 if all(caught) else 1


if __name__ == "__main__":
    sys.exit(main())
