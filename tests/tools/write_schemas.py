"""Writes frontends/pytorch/schemas.inc: PyTorch's own signatures of the ops that the importers name.

Run it after adding an importer. A test checks that the file is up to date.
"""

import re
import sys
from collections.abc import Iterator
from typing import Any

import torch
import torch.ao.quantization.fx._decomposed  # registers the quantized_decomposed ops
import torchvision  # noqa: F401  registers its ops

from harness import ROOT

FRONTEND = ROOT / "frontends/pytorch"
PATH = FRONTEND / "schemas.inc"
HEADER = "// PyTorch's signatures of the ops that are imported. Written by tests/tools/write_schemas.py.\n"
TYPES = {"SymInt": "int", "SymBool": "bool", "number": "Scalar", "Any": "t"}
UNSUPPORTED_TYPES = re.compile(r"complex|Dimname|Storage|Stream|Dict|Tuple|\(")


def imported_ops() -> set[str]:
    source = "".join(path.read_text() for path in sorted(FRONTEND.glob("aten/*.cpp")))
    names = " ".join(re.findall(r'table\.add\(\s*"([^"]+)"', source)).split()
    return {name if "::" in name else f"aten::{name}" for name in names}


def with_variants(op: str) -> set[str]:
    """Its in-place form, and the form of a view that copies."""
    return {op, op.replace("::__", "::__i") if op.endswith("__") else f"{op}_", f"{op}_copy"}


def parameters(schema: Any) -> Iterator[str]:
    """As the schema prints them, without alias marks and with lists as one word."""
    text = re.sub(r"\([a-z]!?( -> \*)?\)", "", str(schema).partition("(")[2].rpartition(") ->")[0])
    text = re.sub(r"=\[.*?\]", lambda match: match[0].replace(" ", ""), text).replace('"', "'")
    for word in filter(None, text.split(", ")):
        word = re.sub(r"^__torch__\S+?(?=[\[ ])", "Object", word)
        yield re.sub(r"^\w+", lambda match: TYPES.get(match[0], match[0]), word)


def is_importable(schema: Any) -> bool:
    """Leaves out overloads for named axes and for Python's own values, and those that write to an `out`."""
    has_out = any(argument.is_out for argument in schema.arguments)
    has_names = any(
        argument.name in ("dim", "dims", "names") and "str" in str(argument.type) for argument in schema.arguments
    )
    has_tensor = "Tensor" in str(schema).partition("(")[2] or not schema.returns
    return has_tensor and not (has_out or has_names or UNSUPPORTED_TYPES.search(" ".join(parameters(schema))))


def lines() -> Iterator[str]:
    yield HEADER
    ops = imported_ops()
    for op in sorted(set().union(*map(with_variants, ops))):
        schemas = list(filter(is_importable, torch._C._jit_get_schemas_for_operator(op)))
        if op in ops and not schemas:
            sys.exit(f"PyTorch has no op {op}")
        for schema in schemas:
            yield f'"{op}{"." * bool(schema.overload_name)}{schema.overload_name}({", ".join(parameters(schema))})",\n'


if __name__ == "__main__":
    PATH.write_text("".join(lines()))
