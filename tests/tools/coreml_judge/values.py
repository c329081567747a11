"""Decodes MIL.proto types and constants, insisting on the encodings that Apple's exporter uses."""

import math
from pathlib import Path

import numpy as np

from .apple import IOS18, MIL_pb2
from .blob import BlobFile, from_bytes
from .errors import JudgeError, NotJudged, require
from .ir import SUB_BYTE_BITS, Type, numpy_dtype
from .package import Package

# The TensorValue field from which Core ML reads an immediate value of each type.
_FIELDS = {
    "bool": "bools", "string": "strings", "fp32": "floats", "int64": "longInts",
    **dict.fromkeys(["int16", "uint16", "int32"], "ints"),
    **dict.fromkeys(["fp16", "int8", "uint8", "uint32", *SUB_BYTE_BITS], "bytes"),
}  # fmt: skip
_DTYPE_NAMES = {code: name.lower().replace("float", "fp") for name, code in MIL_pb2.DataType.items()}
_BLOB_DTYPES_BEFORE_IOS18 = ("fp16", "fp32", "int8", "uint8")
_MODEL_PATH = "@model_path/"


def read_type(proto: MIL_pb2.ValueType) -> Type:
    match proto.WhichOneof("type"):
        case "tensorType":
            return _read_tensor_type(proto.tensorType)
        case "listType":
            kind, inner = "list", proto.listType.type
        case "stateType":
            kind, inner = "state", proto.stateType.wrappedType
        case "dictionaryType":
            kind, inner = "dict", proto.dictionaryType.keyType
        case other:
            raise JudgeError(f"a value must be a tensor, list, state or dictionary, but its type is {other}")
    element = read_type(inner)
    require(element.kind == "tensor", f"a {kind} holds tensors, not {element}")
    return Type(element.dtype, element.shape, kind)


def _read_tensor_type(proto: MIL_pb2.TensorType) -> Type:
    dtype = _DTYPE_NAMES.get(proto.dataType, proto.dataType)
    require(dtype in _FIELDS, f"Core ML has no {dtype} tensors")
    if proto.rank < 0 or any(d.unknown.variadic for d in proto.dimensions):
        raise NotJudged("tensors of variable rank")
    require(proto.rank == len(proto.dimensions), f"rank is {proto.rank}, but {len(proto.dimensions)} dimensions follow")
    require(all(d.WhichOneof("dimension") for d in proto.dimensions), "a dimension is neither constant nor unknown")
    return Type(dtype, tuple(d.constant.size if d.HasField("constant") else None for d in proto.dimensions))


class ConstantReader:
    """Reads constants from the model message and from the package's weight files."""

    def __init__(self, package: Package) -> None:
        self._package = package
        self._files: dict[str, BlobFile] = {}

    def read(self, proto: MIL_pb2.Value) -> tuple[Type, np.ndarray]:
        declared = read_type(proto.type)
        require(None not in declared.shape, f"a constant needs a static shape, not {declared}")
        if proto.HasField("blobFileValue"):
            return declared, self._read_blob(proto.blobFileValue, declared)
        held = proto.immediateValue.WhichOneof("value")
        require(held == declared.kind and held != "dict", f"a constant of type {declared} holds {held or 'no'} data")
        if held == "list":
            return declared, np.array([self.read(item)[1] for item in proto.immediateValue.list.values])
        return declared, _read_immediate(proto.immediateValue.tensor, declared)

    def check_attribute(self, proto: MIL_pb2.Value) -> None:
        """Decode a value whose content does not matter, such as the program's buildInfo dictionary."""
        if read_type(proto.type).kind != "dict":
            self.read(proto)
            return
        require(proto.immediateValue.HasField("dictionary"), "a dictionary type needs a dictionary value")
        for pair in proto.immediateValue.dictionary.values:
            for item, declared in (
                (pair.key, proto.type.dictionaryType.keyType),
                (pair.value, proto.type.dictionaryType.valueType),
            ):
                require(
                    self.read(item)[0] == read_type(declared),
                    f"an entry is not of the declared type {read_type(declared)}",
                )

    def _read_blob(self, proto: MIL_pb2.Value.BlobFileValue, tensor: Type) -> np.ndarray:
        storable = tensor.dtype in _BLOB_DTYPES_BEFORE_IOS18 or self._package.spec.specificationVersion >= IOS18
        require(storable, f"{tensor.dtype} data can be in a weight file only from iOS18; store it as an immediate")
        if proto.fileName not in self._files:
            self._files[proto.fileName] = BlobFile(self._locate(proto.fileName))
        return self._files[proto.fileName].read(proto.offset, tensor)

    def _locate(self, name: str) -> Path:
        require(name.startswith(_MODEL_PATH), f"weight file name '{name}' must start with {_MODEL_PATH}")
        path = self._package.model_dir / name.removeprefix(_MODEL_PATH)
        listed = any(path.resolve().is_relative_to(item.resolve()) for item in self._package.items)
        require(listed, f"weight file '{name}' is in no item of Manifest.json")
        require(path.is_file(), f"weight file '{name}' does not exist")
        return path


def _read_immediate(proto: MIL_pb2.TensorValue, tensor: Type) -> np.ndarray:
    field, used = _FIELDS[tensor.dtype], proto.WhichOneof("value")
    require(used == field, f"{tensor.dtype} data belongs in TensorValue.{field}, not in {used}")
    stored = getattr(proto, field).values
    if field == "bytes":
        return from_bytes(np.frombuffer(stored, np.uint8), tensor)
    count = math.prod(tensor.shape)
    require(len(stored) == count, f"{tensor} has {count} elements, but {len(stored)} are stored")
    try:
        return np.array(list(stored), numpy_dtype(tensor.dtype)).reshape(tensor.shape)
    except OverflowError as error:
        raise JudgeError(f"an element does not fit {tensor.dtype} ({error})") from error
