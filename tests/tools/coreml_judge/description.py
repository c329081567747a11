"""The description of a model that is not an ML Program (after InterfaceValidators.cpp)."""

import numpy as np

from . import apple
from .apple import FeatureTypes_pb2, Model_pb2
from .errors import JudgeError, NotJudged, context, require
from .interface import Feature, Range

_ARRAY = FeatureTypes_pb2.ArrayFeatureType
_IMAGE = FeatureTypes_pb2.ImageFeatureType
_IOS12, _IOS14 = 3, 5
# Array data type -> numpy type, the field of its default value, and the first version that has it.
_ARRAY_DTYPES = {
    _ARRAY.DOUBLE: ("float64", "doubleDefaultValue", 1),
    _ARRAY.FLOAT32: ("float32", "floatDefaultValue", 1),
    _ARRAY.INT32: ("int32", "intDefaultValue", 1),
    _ARRAY.FLOAT16: ("float16", "floatDefaultValue", apple.IOS16),
    _ARRAY.INT8: ("int8", "intDefaultValue", apple.IOS26),
}
_CHANNELS = {_IMAGE.GRAYSCALE: 1, _IMAGE.GRAYSCALE_FLOAT16: 1, _IMAGE.RGB: 3, _IMAGE.BGR: 3}
_SCALARS = {"doubleType": ("float64", "double"), "int64Type": ("int64", "label"), "stringType": ("str", "label")}
_MAX_ENUMERATED = 128


def read_description(spec: Model_pb2.Model) -> tuple[list[Feature], list[Feature]]:
    """The inputs and the outputs. An output whose description gives no shape has the shape ()."""
    top, version = spec.description, spec.specificationVersion
    require(1 <= version <= apple.IOS26, f"specificationVersion is {version}, not 1 to {apple.IOS26}")
    require(not (top.functions or top.defaultFunctionName), "only an ML Program can have several functions")
    require(not top.state, "only an ML Program can have states")
    require(top.input or version >= apple.IOS18, "a model without inputs needs specificationVersion 9")
    require(top.output, "the model description has no outputs")
    if spec.isUpdatable:
        raise NotJudged("the rules for training on a device are not checked")
    return _read_all("input", top.input, version), _read_all("output", top.output, version)


def _read_all(role: str, protos: list[Model_pb2.FeatureDescription], version: int) -> list[Feature]:
    names = [proto.name for proto in protos]
    require(all(names) and len(set(names)) == len(names), f"each {role} needs a name of its own, and they are {names}")
    features = []
    for proto in protos:
        with context(f"{role} '{proto.name}'"):
            features.append(_read_feature(role, proto, version))
    return features


def _read_feature(role: str, proto: Model_pb2.FeatureDescription, version: int) -> Feature:
    kind, optional = proto.type.WhichOneof("Type"), proto.type.isOptional
    require(role == "input" or not optional, "only inputs can be optional")
    if kind in _SCALARS:
        dtype, name = _SCALARS[kind]
        return Feature(proto.name, np.dtype(dtype), (), name, fill=0.0 if optional else None)
    if kind == "dictionaryType":
        key = proto.type.dictionaryType.WhichOneof("KeyType")
        require(key, "a dictionary needs a key type")
        return Feature(proto.name, np.dtype("str" if key == "stringKeyType" else "int64"), (), "dict")
    if kind == "multiArrayType":
        details = _read_array(proto.type.multiArrayType, optional, version)
    elif kind == "imageType":
        details = _read_image(proto.type.imageType, optional, version)
    elif kind == "sequenceType":
        raise NotJudged("sequences")
    else:
        raise JudgeError(f"cannot be described as {kind}")
    feature = Feature(proto.name, shape=_common_shape(details), **details)
    _check_shapes(role, feature, version)
    return feature


def _bounds(proto: FeatureTypes_pb2.SizeRange) -> Range:
    return proto.lowerBound, proto.upperBound


def _read_array(proto: FeatureTypes_pb2.ArrayFeatureType, optional: bool, version: int) -> dict:
    require(proto.dataType in _ARRAY_DTYPES, "an array needs a data type")
    dtype, default_field, first = _ARRAY_DTYPES[proto.dataType]
    require(version >= first, f"{dtype} arrays need specificationVersion {first}")
    default = proto.WhichOneof("defaultOptionalValue")
    require(default in (None, default_field), f"the default value must be a {default_field}")
    require(not (default and optional) or version >= _IOS14, "a default value needs specificationVersion 5")
    enumerated = tuple(tuple(s.shape) for s in proto.enumeratedShapes.shapes)
    require(all(enumerated) and (enumerated or not proto.HasField("enumeratedShapes")), "enumerates no shapes")
    require(proto.shapeRange.sizeRanges or not proto.HasField("shapeRange"), "shapeRange has no ranges")
    return {
        "dtype": np.dtype(dtype),
        "default_shape": tuple(proto.shape),
        "ranges": tuple(map(_bounds, proto.shapeRange.sizeRanges)),
        "enumerated": enumerated,
        "fill": getattr(proto, default_field) if optional else None,
    }


def _read_image(proto: FeatureTypes_pb2.ImageFeatureType, optional: bool, version: int) -> dict:
    channels = _CHANNELS.get(proto.colorSpace)
    require(channels, "an image needs a colour space")
    half = proto.colorSpace == _IMAGE.GRAYSCALE_FLOAT16
    require(not half or version >= apple.IOS16, "GRAYSCALE_FLOAT16 images need specificationVersion 7")
    require(proto.enumeratedSizes.sizes or not proto.HasField("enumeratedSizes"), "enumerates no sizes")
    heights, widths = _bounds(proto.imageSizeRange.heightRange), _bounds(proto.imageSizeRange.widthRange)
    enumerated = tuple((1, channels, s.height, s.width) for s in proto.enumeratedSizes.sizes)
    size = (proto.height, proto.width)
    if min(size) <= 0:
        size = enumerated[0][2:] if enumerated else (heights[0], widths[0])
    require(min(size) > 0, "an image needs a positive width and height")
    return {
        "dtype": np.dtype("float16" if half else "float32"),
        "kind": "image",
        "colour_space": _IMAGE.ColorSpace.Name(proto.colorSpace),
        "default_shape": (1, channels, *size),
        "ranges": ((1, 1), (channels, channels), heights, widths) if proto.HasField("imageSizeRange") else (),
        "enumerated": enumerated,
        "fill": 0.0 if optional else None,
    }


def _common_shape(details: dict) -> tuple[int | None, ...]:
    if details["ranges"]:
        return tuple(low if low == high else None for low, high in details["ranges"])
    shapes = details["enumerated"] or [details["default_shape"]]
    return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes))


def _check_shapes(role: str, feature: Feature, version: int) -> None:
    default, flexible = feature.default_shape, feature.ranges or feature.enumerated
    require(not flexible or version >= _IOS12, "flexible shapes need specificationVersion 3")
    require(default or flexible or role == "output", "an input needs a shape")
    require(all(size >= 0 for size in default), f"the shape {list(default)} has a negative size")
    require(all(high <= 0 or low <= high for low, high in feature.ranges), f"empty range in {feature.allowed}")
    require(len(feature.enumerated) <= _MAX_ENUMERATED, f"enumerates more than {_MAX_ENUMERATED} shapes")
    require(
        not default or feature.admits(default), f"the default shape {list(default)} is not within {feature.allowed}"
    )
