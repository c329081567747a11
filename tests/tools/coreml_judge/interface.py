"""The model description: valid in itself (after InterfaceValidators.cpp) and true to the function."""

from dataclasses import dataclass

import numpy as np

from . import apple
from .apple import FeatureTypes_pb2, Model_pb2
from .errors import JudgeError, context, require
from .ir import Function, Shape, Type, Value, numpy_dtype, shapes_agree

_ARRAY = FeatureTypes_pb2.ArrayFeatureType
_IMAGE = FeatureTypes_pb2.ImageFeatureType
# Array data type -> MIL type and the first version in which it may cross the model boundary.
_ARRAY_DTYPES = {
    _ARRAY.FLOAT32: ("fp32", apple.IOS15),
    _ARRAY.INT32: ("int32", apple.IOS15),
    _ARRAY.FLOAT16: ("fp16", apple.IOS16),
    _ARRAY.INT8: ("int8", apple.IOS26),
}
_CHANNELS = {_IMAGE.GRAYSCALE: 1, _IMAGE.GRAYSCALE_FLOAT16: 1, _IMAGE.RGB: 3, _IMAGE.BGR: 3}
_MAX_ENUMERATED = 128

Range = tuple[int, int]  # inclusive; an upper bound of -1 means none


@dataclass(frozen=True)
class Feature:
    """A model input, output or state."""

    name: str
    dtype: np.dtype
    shape: Shape  # as the function declares it, None for a flexible dimension
    kind: str = "array"  # or "image", "state", "label", "dict", "double"
    default_shape: tuple[int, ...] = ()  # as the description gives it
    ranges: tuple[Range, ...] = ()
    enumerated: tuple[tuple[int, ...], ...] = ()
    fill: float | None = None  # what an omitted optional input is filled with
    colour_space: str = ""  # of an image: RGB, BGR, GRAYSCALE or GRAYSCALE_FLOAT16

    def admits(self, shape: tuple[int, ...]) -> bool:
        if self.ranges:
            inside = all(low <= d and (high < 0 or d <= high) for d, (low, high) in zip(shape, self.ranges))
            return inside and len(shape) == len(self.ranges)
        return shape in (self.enumerated or [self.default_shape or shape])

    @property
    def allowed(self) -> str:
        if self.ranges:
            return "[" + ", ".join(str(low) if low == high else f"{low}..{high}" for low, high in self.ranges) + "]"
        return " or ".join(str(list(shape)) for shape in self.enumerated or [self.default_shape])


@dataclass(frozen=True)
class Interface:
    inputs: list[Feature]
    outputs: list[Feature]
    states: list[Feature]


def read_interfaces(spec: Model_pb2.Model, functions: dict[str, Function]) -> dict[str, Interface]:
    """The interface of each described function, the default function first."""
    top = spec.description
    described = {"main": top}
    if top.functions or top.defaultFunctionName:
        require(spec.specificationVersion >= apple.IOS18, "function descriptions need specificationVersion 9")
        used = top.input or top.output or top.state or top.trainingInput
        require(not used, "a model with function descriptions has no top-level inputs, outputs or states")
        named = top.predictedFeatureName or top.predictedProbabilitiesName
        require(not named, "a model with function descriptions names its predicted features in those")
        described = {f.name: f for f in sorted(top.functions, key=lambda f: f.name != top.defaultFunctionName)}
        require(len(described) == len(top.functions), "a function is described twice")
        require(top.defaultFunctionName in described, f"default function '{top.defaultFunctionName}' is not described")
    for name in described:
        require(name in functions, f"the program has no function '{name}'")
    return {name: _read_interface(description, functions[name]) for name, description in described.items()}


def _read_interface(description: Model_pb2.ModelDescription, function: Function) -> Interface:
    body, version = function.body, function.version
    require(description.output, "the model description has no outputs")
    inputs = _match("input", description.input, [v for v in body.inputs if v.type.kind != "state"], version)
    states = _match("state", description.state, [v for v in body.inputs if v.type.kind == "state"], version)
    outputs = _match("output", description.output, body.outputs, version)
    require(not inputs or any(f.fill is None for f in inputs), "at least one input must not be optional")
    counts = [len(f.enumerated) for f in inputs if f.enumerated]
    if counts and version < apple.IOS18:
        alone = len(counts) == 1 and not any(f.ranges for f in inputs)
        require(alone, "before iOS18, beside an input with enumerated shapes all others must have fixed shapes")
    require(len(set(counts)) <= 1, "all inputs with enumerated shapes must list the same number of shapes")
    for name in filter(None, (description.predictedFeatureName, description.predictedProbabilitiesName)):
        require(any(f.name == name for f in outputs), f"the predicted feature '{name}' is not an output")
    return Interface(inputs, outputs, states)


def _match(role: str, protos: list[Model_pb2.FeatureDescription], values: list[Value], version: int) -> list[Feature]:
    described, by_name = [p.name for p in protos], {v.name: v for v in values}
    same = sorted(described) == sorted(v.name for v in values)
    require(same, f"the description has the {role}s {described}, but the function has {[v.name for v in values]}")
    features = []
    for proto in protos:
        with context(f"{role} '{proto.name}'"):
            features.append(_read_feature(role, proto, by_name[proto.name].type, version))
    return features


def _read_feature(role: str, proto: Model_pb2.FeatureDescription, declared: Type, version: int) -> Feature:
    kind = proto.type.WhichOneof("Type")
    require(role == "input" or not proto.type.isOptional, "only inputs can be optional")
    require((role == "state") == (kind == "stateType"), f"cannot be described as {kind}")
    if kind == "multiArrayType" and declared.kind == "tensor":
        details = _read_array(proto.type.multiArrayType, declared, version)
    elif kind == "imageType" and declared.kind == "tensor":
        details = _read_image(proto.type.imageType, declared, version)
    elif kind == "stateType":
        details = _read_array(proto.type.stateType.arrayType, declared, version) | {"kind": "state"}
        require(version >= apple.IOS18 and declared.dtype == "fp16", "a state is fp16 and needs iOS18")
        require(
            None not in declared.shape and not (details["ranges"] or details["enumerated"]), "must have a fixed shape"
        )
        require(not proto.type.stateType.arrayType.WhichOneof("defaultOptionalValue"), "cannot have a default value")
    elif role == "output" and kind == "dictionaryType" and declared.kind == "dict":
        key = proto.type.dictionaryType.WhichOneof("KeyType")
        require(key == f"{declared.dtype}KeyType", f"the key type is {key}, but the function has {declared}")
        details = {"kind": "dict"}
    elif role == "output" and kind == f"{declared.dtype}Type" and not declared.shape:
        details = {"kind": "label"}
    else:
        raise JudgeError(f"{declared} cannot be described as {kind}")
    if proto.type.isOptional:
        array = proto.type.multiArrayType
        details["fill"] = getattr(array, array.WhichOneof("defaultOptionalValue") or "floatDefaultValue")
    feature = Feature(proto.name, numpy_dtype(declared.dtype), declared.shape, **details)
    _check_shapes(role, feature, declared)
    return feature


def _bounds(proto: FeatureTypes_pb2.SizeRange) -> Range:
    return proto.lowerBound, proto.upperBound


def _read_array(proto: FeatureTypes_pb2.ArrayFeatureType, declared: Type, version: int) -> dict:
    allowed = [name for name, first in _ARRAY_DTYPES.values() if first <= version]
    require(declared.dtype in allowed, f"is {declared}; {apple.opset_name(version)} passes only {', '.join(allowed)}")
    described = _ARRAY_DTYPES.get(proto.dataType, (f"data type {proto.dataType}",))[0]
    require(described == declared.dtype, f"is described as {described}, but the function has {declared}")
    default = "floatDefaultValue" if declared.dtype.startswith("fp") else "intDefaultValue"
    require(proto.WhichOneof("defaultOptionalValue") in (None, default), f"the default value must be a {default}")
    require(proto.enumeratedShapes.shapes or not proto.HasField("enumeratedShapes"), "enumerates no shapes")
    require(proto.shapeRange.sizeRanges or not proto.HasField("shapeRange"), "shapeRange has no ranges")
    return {
        "default_shape": tuple(proto.shape),
        "ranges": tuple(map(_bounds, proto.shapeRange.sizeRanges)),
        "enumerated": tuple(tuple(s.shape) for s in proto.enumeratedShapes.shapes),
    }


def _read_image(proto: FeatureTypes_pb2.ImageFeatureType, declared: Type, version: int) -> dict:
    channels = _CHANNELS.get(proto.colorSpace)
    require(channels, "an image needs a colour space")
    half = proto.colorSpace == _IMAGE.GRAYSCALE_FLOAT16
    require(not half or version >= apple.IOS16, "GRAYSCALE_FLOAT16 images need iOS16")
    dtypes = ["fp32"] + ["fp16"] * (version >= apple.IOS16)
    dtypes += ["uint8"] * (version >= apple.IOS17 and proto.colorSpace == _IMAGE.GRAYSCALE)
    require(declared.dtype in dtypes, f"is {declared}, but this image must be {' or '.join(dtypes)}")
    require(proto.width > 0 and proto.height > 0, "an image needs a positive width and height")
    require(proto.enumeratedSizes.sizes or not proto.HasField("enumeratedSizes"), "enumerates no sizes")
    sizes = proto.imageSizeRange
    ranges = ((1, 1), (channels, channels), _bounds(sizes.heightRange), _bounds(sizes.widthRange))
    return {
        "kind": "image",
        "colour_space": _IMAGE.ColorSpace.Name(proto.colorSpace),
        "default_shape": (1, channels, proto.height, proto.width),
        "ranges": ranges if proto.HasField("imageSizeRange") else (),
        "enumerated": tuple((1, channels, s.height, s.width) for s in proto.enumeratedSizes.sizes),
    }


def _check_shapes(role: str, feature: Feature, declared: Type) -> None:
    default = feature.default_shape
    if role != "output":
        require(declared.rank > 0, "is a scalar, but an input has rank 1 or more")
        require(default, "the description must give a shape (the default one, if it is flexible)")
        require(all(high >= 0 for _, high in feature.ranges), "an ML Program needs an upper bound on every range")
    require(all(d >= 0 for d in default), f"the shape {list(default)} has a negative size")
    require(all(high < 0 or low <= high for low, high in feature.ranges), f"empty range in {feature.allowed}")
    require(len(feature.enumerated) <= _MAX_ENUMERATED, f"enumerates more than {_MAX_ENUMERATED} shapes")
    require(
        not default or feature.admits(default), f"the default shape {list(default)} is not within {feature.allowed}"
    )
    actual = declared.shape or (1,)  # a scalar result is delivered as a one-element array
    any_size = role == "output" and feature.kind == "image" and feature.ranges  # its default size is then a dummy
    sizes = [default[:2] + (None, None)] if any_size else [default, *feature.enumerated]
    agree = all(shapes_agree(shape, actual) for shape in sizes if shape)
    if feature.ranges:
        agree &= len(feature.ranges) == len(actual)
        agree &= role == "output" or all(d is None or r == (d, d) for r, d in zip(feature.ranges, actual))
    if role == "output" and feature.kind == "image" and not (feature.ranges or feature.enumerated):
        require(None not in actual, f"an image of flexible size needs a size range, and the function has {declared}")
    require(agree, f"is described as {feature.allowed}, but the function has {declared}")
