"""The program's JSON reports, as objects. docs/reference/commands.md says what each field holds."""

import types
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

Verdict = Literal["same", "close", "differs"]


@dataclass(frozen=True)
class Port:
    """An input or an output. A size is a number, the name of a flexible one, or None if it is unknown."""

    name: str
    kind: Literal["array", "image", "label", "classes", "state", "threshold"]
    type: str
    dtype: str | None
    shape: list[int | str | None] | None
    description: str


@dataclass(frozen=True)
class Function:
    name: str
    inputs: list[Port]
    outputs: list[Port]
    states: dict[str, str]
    dims: dict[str, dict[str, Any]]
    listed_sizes: list[dict[str, int]]


@dataclass(frozen=True)
class Output:
    """How one output compares."""

    name: str
    verdict: Verdict
    largest_error: float
    psnr: float
    noise: float
    gates: list[dict[str, Any]]
    fault: str | None = None


@dataclass(frozen=True, kw_only=True)
class Printed:
    """`str` gives what the command printed, and `json` has every field as the program wrote it."""

    text: str = field(default="", repr=False)
    json: dict[str, Any] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        return self.text or repr(self)


@dataclass(frozen=True, kw_only=True)
class Verification(Printed):
    passed: bool
    subject: str
    reference: str
    inputs: list[str]
    outputs: list[Output]
    notes: list[str]
    failure: str | None = None
    advice: str | None = None


@dataclass(frozen=True, kw_only=True)
class Report(Printed):
    output: Path = Path()
    from_: str = ""
    to: str = ""
    inputs: list[Port] = field(default_factory=list)
    outputs: list[Port] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list, repr=False)
    ops_before: int = 0
    ops_after: int = 0
    weight_bytes_before: int = 0
    weight_bytes_after: int = 0
    output_bytes: int = 0
    chunks: list[Path] = field(default_factory=list)
    seconds: float = 0
    verification: Verification | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Inspection(Printed):
    format: str
    inputs: list[Port]
    outputs: list[Port]
    functions: list[Function] = field(repr=False)
    op_count: int
    ops: dict[str, int]
    undefined_ops: dict[str, int]
    weight_bytes: int
    metadata: dict[str, str]
    core_ml: dict[str, Any] | None
    neural_engine_obstacles: list[dict[str, Any]] | None


@dataclass(frozen=True)
class Job:
    model: Path
    output: Path
    status: Literal["converted", "skipped", "failed", "differs", "timed out", "crashed", "not run"]
    seconds: float
    output_bytes: int | None
    verdict: Verdict | None
    error: str | None
    log: list[str]


@dataclass(frozen=True, kw_only=True)
class BatchReport(Printed):
    jobs: list[Job] = field(default_factory=list)


T = TypeVar("T")


def parsed(kind: type[T], json: dict[str, Any], text: str = "") -> T:
    hints, given = get_type_hints(kind), json | {"text": text, "json": json}
    names = {part.name: part.name.rstrip("_") for part in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: _typed(hints[name], given[key]) for name, key in names.items() if key in given})


def _typed(hint: Any, value: Any) -> Any:
    if value is None:
        return None
    if get_origin(hint) is list:
        return [_typed(get_args(hint)[0], item) for item in value]
    if isinstance(hint, types.UnionType) and is_dataclass(get_args(hint)[0]):
        hint = get_args(hint)[0]
    if isinstance(hint, type) and is_dataclass(hint):
        return parsed(hint, value)
    return hint(value) if hint in (float, Path) else value  # JSON spells an infinity as a string
