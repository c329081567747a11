"""The last word goes to coremltools' own loader, which also follows constants and shapes through the program."""

import traceback

from .apple import milproto
from .errors import JudgeError
from .ir import Function, Op
from .package import Package


def _confuses_loader(op: Op) -> bool:
    """Valid ops that the loader gets wrong: a 0 that copies a size of a flexible tensor, and an exclusive sum."""
    if op.type == "reshape":
        shape = op.inputs["shape"][0].data
        return None in op.inputs["x"][0].type.shape and shape is not None and 0 in shape
    return op.type == "cumsum" and op.inputs["x"][0].is_const and bool(op.inputs["exclusive"][0].data)


def check_with_apple_loader(package: Package, functions: list[Function]) -> None:
    if milproto.BlobReader is None:  # a coremltools installed without its native weight reader
        return
    if any(_confuses_loader(op) for function in functions for op in function.body.walk()):
        return
    version = max(function.version for function in functions)
    try:
        milproto.load_mil_proto(package.spec.mlProgram, version, str(package.model_dir / "weights"))
    except Exception as error:  # the loader fails with anything from KeyError to AssertionError
        frames = [frame.f_locals for frame, _ in traceback.walk_tb(error.__traceback__)]
        ops = [frame["op_spec"] for frame in frames if "op_spec" in frame]
        where = f"{ops[-1].type} '{ops[-1].outputs[0].name}': " if ops and ops[-1].outputs else ""
        raise JudgeError(f"{where}coremltools' loader refuses it: {type(error).__name__}: {error}") from error
