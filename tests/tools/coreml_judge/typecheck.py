"""Runs Apple's op definitions on the declared operand types and compares the declared results."""

from functools import cache
from types import SimpleNamespace

from . import apple
from .apple import input_type, mil, types
from .doc_rules import check_documented_rules
from .errors import JudgeError, context, require
from .ir import Block, Function, Op, Type, Value, shapes_agree

_MAX_RANK = 5
_RUNTIME_DTYPES = {"fp16", "fp32", "int32", "bool", "string"}
_RUNTIME_DTYPES_IOS17 = _RUNTIME_DTYPES | {"int8", "uint8", "int16", "uint16"}
# The serialised program does not say which unknown dimensions are equal, so one symbol serves for all.
_UNKNOWN = mil.get_new_symbol()


def check_function(function: Function) -> None:
    for value in function.body.inputs + function.body.outputs:
        _check_rank(value)
    # Some of Apple's rules ask which opset the enclosing function uses.
    with mil.Function({}, opset_version=apple.ct.target(function.version)):
        for op in function.body.walk():
            with context(op.label):
                _check_op(op, function.version)


def _check_op(op: Op, version: int) -> None:
    if not op.type.startswith("constexpr_"):
        dtypes = _RUNTIME_DTYPES_IOS17 if version >= apple.IOS17 else _RUNTIME_DTYPES
        for value in [*op.outputs, *(v for values in op.inputs.values() for v in values)]:
            _check_rank(value)
        for value in op.outputs:
            usable = value.type.dtype in dtypes or op.type == "classify"
            require(usable, f"{apple.opset_name(version)} does not compute with {value.type.dtype}")
    if op.type in _STRUCTURAL:
        params, block_count, check = _STRUCTURAL[op.type]
        require(set(op.inputs) == params, f"takes the parameters {sorted(params)}, not {sorted(op.inputs)}")
        require(len(op.blocks) == block_count, f"has {block_count} blocks, not {len(op.blocks)}")
        check(op)
        return
    require(not op.blocks, "only cond and while_loop have blocks")
    cls = apple.op_class(op.type, version)
    _check_parameters(op, cls)
    inferred = _infer(op, cls)
    check_documented_rules(op, version)
    require(len(inferred) == len(op.outputs), f"has {len(inferred)} outputs, but {len(op.outputs)} are declared")
    for value, expected in zip(op.outputs, inferred):
        declared = value.type
        # A declared size that inference cannot confirm is verified when the program runs.
        precise = declared.kind != "tensor" or all(e is None or d == e for d, e in zip(declared.shape, expected.shape))
        require(declared.agrees_with(expected) and precise, f"'{value.name}' is declared {declared}, but is {expected}")


def _check_rank(value: Value) -> None:
    limit = _MAX_RANK - (value.type.kind == "list")
    require(value.type.rank <= limit, f"'{value.name}' is {value.type}, but the rank limit is {limit}")


def _check_parameters(op: Op, cls: type) -> None:
    specs = cls.input_spec.input_types
    for param, values in op.inputs.items():
        require(param in specs, f"has no parameter '{param}' in this opset (it takes {', '.join(specs)})")
        variadic = isinstance(specs[param], input_type.TupleInputType)
        require(variadic or len(values) == 1, f"'{param}' takes one argument, not {len(values)}")
        constant = values[0].is_const or not specs[param].const
        require(constant, f"'{param}' must be const, but '{values[0].name}' comes from {values[0].origin}")
    missing = [param for param, spec in specs.items() if not spec.optional and param not in op.inputs]
    require(not missing, f"required parameters are missing: {', '.join(missing)}")


def _infer(op: Op, cls: type) -> list[Type]:
    """Instantiate Apple's op without a builder, so that no defaults are added and nothing is folded."""
    arguments = {}
    for param, values in op.inputs.items():
        variadic = isinstance(cls.input_spec.input_types[param], input_type.TupleInputType)
        arguments[param] = [_to_var(v) for v in values] if variadic else _to_var(values[0])
    try:
        instance = cls(name=op.outputs[0].name if op.outputs else op.type, enclosing_block=None, scopes={}, **arguments)
        missing = [k for k, v in instance.default_inputs().items() if v is not None and k not in arguments]
        require(
            not missing, f"Apple's exporter always writes these defaults, but they are missing: {', '.join(missing)}"
        )
        result = instance.type_inference()
    except JudgeError:
        raise
    except Exception as error:  # Apple's rules fail with anything from ValueError to IndexError
        operands = ", ".join(f"{k}={'+'.join(str(v.type) for v in values)}" for k, values in sorted(op.inputs.items()))
        raise JudgeError(f"fails Apple's type rule: {type(error).__name__}: {error} [{operands}]") from error
    inferred = [_from_mil(t) for t in (result if isinstance(result, tuple) else (result,))]
    if op.type == "reshape" and None in op.inputs["x"][0].type.shape:
        # With a flexible operand Apple's Python rule leaves a 0 ("copy this size") unresolved.
        return [Type(t.dtype, tuple(d or None for d in t.shape)) for t in inferred]
    return inferred


@cache
def _to_mil(declared: Type) -> type:
    result = types.string_to_builtin(declared.dtype)
    if declared.shape:
        result = types.tensor(result, [_UNKNOWN if d is None else d for d in declared.shape])
    if declared.kind == "list":
        return types.list(result, init_length=None, dynamic_length=True)
    return types.state(result) if declared.kind == "state" else result


def _from_mil(inferred: type) -> Type:
    for kind, test in (("list", types.is_list), ("dict", types.is_dict)):
        if test(inferred):
            element = _from_mil(inferred.T[0])
            return Type(element.dtype, element.shape, kind)
    if not types.is_tensor(inferred):
        return Type(types.builtin_to_string(inferred), ())
    shape = tuple(None if types.symbolic.is_symbolic(d) else int(d) for d in inferred.get_shape())
    return Type(types.builtin_to_string(inferred.get_primitive()), shape)


def _to_var(value: Value) -> mil.Var:
    sym_type = _to_mil(value.type)
    var = (
        mil.ListVar(value.name, elem_type=sym_type.T[0]) if value.type.kind == "list" else mil.Var(value.name, sym_type)
    )
    var._op = SimpleNamespace(op_type=value.origin if value.data is None else "const")
    var.is_descendant_of_const = value.is_const
    if value.data is not None:
        # The slicing rules edit their index vectors in place, hence the copy.
        data = value.data.copy() if value.data.size <= _MAX_RANK else value.data
        var._sym_val = SimpleNamespace(val=data.item() if data.dtype.kind == "U" and not data.ndim else data[()])
    return var


def _same_types(what: str, actual: list[Value], expected: list[Value]) -> None:
    require(len(actual) == len(expected), f"{what}: {len(actual)} values where {len(expected)} are expected")
    for a, e in zip(actual, expected):
        require(a.type.agrees_with(e.type), f"{what}: '{a.name}' is {a.type}, but '{e.name}' is {e.type}")


def _check_predicate(what: str, values: list[Value]) -> None:
    found = [value.type for value in values]
    single = len(found) == 1 and found[0].dtype == "bool" and shapes_agree(found[0].shape, (1,) * found[0].rank)
    require(single, f"{what} must be one bool, not {', '.join(map(str, found))}")


def _check_cond(op: Op) -> None:
    _check_predicate("pred", op.inputs["pred"])
    for name, block in zip(("true branch", "false branch"), op.blocks):
        require(not block.inputs, f"the {name} takes no inputs")
        _same_types(name, block.outputs, op.outputs)
    for a, b in zip(*(block.outputs for block in op.blocks)):
        require(a.type == b.type, f"the branches must return identical types, not {a.type} and {b.type}")


def _check_while_loop(op: Op) -> None:
    condition: Block = op.blocks[0]
    body: Block = op.blocks[1]
    _check_predicate("the result of the first block", condition.outputs)
    _same_types("condition inputs", condition.inputs, op.inputs["loop_vars"])
    _same_types("body inputs", body.inputs, op.inputs["loop_vars"])
    _same_types("body outputs", body.outputs, body.inputs)
    _same_types("loop outputs", op.outputs, body.outputs)


def _check_write_state(op: Op) -> None:
    state, data = op.inputs["input"][0].type, op.inputs["data"][0].type
    require(state.agrees_with(Type(data.dtype, data.shape, "state")), f"cannot write {data} to {state}")
    require(not op.outputs, "has no outputs")


# Ops whose Python definitions take callbacks or are missing: parameters, number of blocks, rule.
_STRUCTURAL = {
    "cond": ({"pred"}, 2, _check_cond),
    "while_loop": ({"loop_vars"}, 2, _check_while_loop),
    "write_state": ({"input", "data"}, 0, _check_write_state),
}
