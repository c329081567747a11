"""Turns the Program message into the judge's IR, checking names, scopes and how arguments are bound."""

import re
from collections import ChainMap

from . import apple
from .apple import MIL_pb2
from .errors import NotJudged, context, require
from .ir import Block, Function, Op, Value
from .package import Package
from .values import ConstantReader, read_type

Scope = ChainMap[str, Value]

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_@]*")
# Parameters that Core ML takes only as values written into the op, never by name.
_LITERAL_PARAMS = {"reshape_like": ("begins", "ends", "end_masks"), "classify": ("classes",)}


def read_program(package: Package) -> dict[str, Function]:
    program = package.spec.mlProgram
    require(program.version == 1, f"the program version is {program.version}, not 1")
    constants = ConstantReader(package)
    for key, attribute in program.attributes.items():
        with context(f"program attribute '{key}'"):
            constants.check_attribute(attribute)
    functions = {}
    for name, proto in program.functions.items():
        with context(f"function '{name}'"):
            _check_identifier(name)
            version = _opset_version(proto, package.spec.specificationVersion)
        functions[name] = Function(name, version, _Reader(constants, version).function(proto))
    return functions


def _opset_version(proto: MIL_pb2.Function, spec_version: int) -> int:
    version = apple.OPSETS.get(proto.opset)
    require(version, f"opset '{proto.opset}' is not one of {', '.join(apple.OPSETS)}")
    require(version <= spec_version, f"opset {proto.opset} needs specificationVersion {version}, not {spec_version}")
    require(proto.opset in proto.block_specializations, f"no block specialization for opset {proto.opset}")
    return version


def _check_identifier(name: str) -> None:
    require(_IDENTIFIER.fullmatch(name), f"'{name}' is not a MIL identifier ({_IDENTIFIER.pattern})")
    plain = name.replace("@", "_")
    require(apple.NameSanitizer().sanitize_name(plain) == plain, f"'{name}' is a reserved word in MIL")


def _define(scope: Scope, proto: MIL_pb2.NamedValueType, origin: str) -> Value:
    _check_identifier(proto.name)
    require(proto.name not in scope, f"'{proto.name}' is defined twice")
    with context(f"'{proto.name}'"):
        value = scope[proto.name] = Value(proto.name, read_type(proto.type), origin)
        require(value.type.dtype != "int64" or origin == "classify", "Core ML has no int64 tensors")
    return value


def _look_up(scope: Scope, name: str) -> Value:
    require(name in scope, f"'{name}' is not defined before this use")
    return scope[name]


class _Reader:
    def __init__(self, constants: ConstantReader, version: int) -> None:
        self._constants = constants
        self._version = version

    def function(self, proto: MIL_pb2.Function) -> Block:
        scope: Scope = ChainMap()
        with context("function input"):
            inputs = [_define(scope, named, "input") for named in proto.inputs]
        block = self._block(proto.block_specializations[proto.opset], scope)
        require(not block.inputs, "a function's block takes no inputs; they belong to the function")
        return Block(inputs, block.ops, block.outputs)

    def _block(self, proto: MIL_pb2.Block, outer: Scope) -> Block:
        scope = outer.new_child()
        inputs = [_define(scope, named, "input") for named in proto.inputs]
        ops = []
        for op in proto.operations:
            label = f"{op.type} '{op.outputs[0].name}'" if op.outputs else op.type
            with context(label):
                if op.type == "const":
                    self._const(op, scope)
                else:
                    ops.append(self._op(op, label, scope))
        with context("block output"):
            return Block(inputs, ops, [_look_up(scope, name) for name in proto.outputs])

    def _attributes(self, proto: MIL_pb2.Operation) -> dict[str, Value]:
        attributes = {key: self._literal(key, value) for key, value in proto.attributes.items()}
        if name := attributes.pop("name", None):
            require((name.type.dtype, name.type.shape) == ("string", ()), "the name attribute must be a string scalar")
        return attributes

    def _literal(self, param: str, proto: MIL_pb2.Value) -> Value:
        with context(param):
            declared, data = self._constants.read(proto)
            require(declared.dtype != "int64" or declared.kind == "list", "Core ML has no int64 tensors")
        return Value(param, declared, "literal", data)

    def _const(self, proto: MIL_pb2.Operation, scope: Scope) -> None:
        attributes = self._attributes(proto)
        plain = list(attributes) == ["val"] and len(proto.outputs) == 1 and not (proto.inputs or proto.blocks)
        require(plain, "a const has one output, no inputs, and its value in the attribute 'val'")
        value, literal = _define(scope, proto.outputs[0], "const"), attributes["val"]
        require(value.type == literal.type, f"declared as {value.type}, but the value is {literal.type}")
        value.data = literal.data

    def _op(self, proto: MIL_pb2.Operation, label: str, scope: Scope) -> Op:
        if proto.type == "custom_layer":
            raise NotJudged("custom layers run application code")
        cls = apple.op_class("read_state" if proto.type == "write_state" else proto.type, self._version)
        attributes = self._attributes(proto)
        if proto.type.startswith("constexpr_") and apple.introduced_in(cls) < apple.IOS18:
            require(not proto.inputs, "this version of the op takes its parameters as attributes, not as inputs")
            inputs = {param: [value] for param, value in attributes.items()}
        else:
            require(not attributes, f"parameters are inputs of this op, but {sorted(attributes)} are attributes")
            inputs = {param: self._arguments(param, argument, scope) for param, argument in proto.inputs.items()}
        for param in _LITERAL_PARAMS.get(proto.type, ()):
            inline = all(value.origin == "literal" for value in inputs.get(param, ()))
            require(inline, f"'{param}' must be bound to values, not to names")
        blocks = [self._block(block, scope) for block in proto.blocks]
        return Op(proto.type, label, inputs, [_define(scope, named, proto.type) for named in proto.outputs], blocks)

    def _arguments(self, param: str, proto: MIL_pb2.Argument, scope: Scope) -> list[Value]:
        require(proto.arguments, f"'{param}' is bound to nothing")
        return [
            self._literal(param, b.value) if b.HasField("value") else _look_up(scope, b.name) for b in proto.arguments
        ]
