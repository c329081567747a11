"""Turns what a caller holds in memory into the files and flags of one command."""

import contextlib
import json
import tempfile
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ._flags import SourceFlags, word_for
from ._process import log, run, run_for_report
from ._reports import Inspection, Port, Verification, parsed
from ._samples import Arrays, are_paths, is_path, made_up, named, samples_in, write_samples
from ._sources import Example, save


def only(flags: Mapping[str, Any], known: Any) -> dict[str, Any]:
    return {keyword: value for keyword, value in flags.items() if keyword in known.__optional_keys__}


def inspection_of(path: object, flags: Mapping[str, Any]) -> Inspection:
    return parsed(Inspection, json.loads(run("inspect", [path], {**flags, "json": True})))


class Job:
    def __init__(self, model: Any, example: Example, flags: Mapping[str, Any], folder: Path) -> None:
        self.flags, self.folder = {keyword: value for keyword, value in flags.items() if value is not None}, folder
        sizes = self.flags.get("dim")
        example.sizes = {name: word_for(size) for name, size in sizes.items()} if isinstance(sizes, Mapping) else {}
        self.source = save(model, example, folder)
        if self.source.shapes:
            self.flags.setdefault("input", self.source.shapes)
        if example.flexible_axes:
            self._translate_axes(example)
        if not is_path(labels := self.flags.get("labels", "")):
            self.flags["labels"] = folder / "labels.json"
            self.flags["labels"].write_text(json.dumps(list(labels)))

    def _translate_axes(self, example: Example) -> None:
        """The files do not keep what the axes are called, so sizes go by the names that the program gives them."""
        ports = {
            port.name: port.shape or []
            for port in inspection_of(self.source.path, {"input": self.source.shapes}).inputs
        }
        names: dict[str, list[Any]] = {}
        for name, axes in example.flexible_axes.items():
            for axis, label in axes.items():
                names.setdefault(label, []).extend(ports[name][axis:][:1] if name in ports else [])

        def translated(sizes: Any) -> Any:
            if not isinstance(sizes, Mapping):
                return sizes
            return {
                own: size for label, size in sizes.items() for own in names.get(label, [label]) if isinstance(own, str)
            }

        self.flags["dim"] = translated(self.flags.get("dim"))
        if isinstance(functions := self.flags.get("function"), Mapping):
            self.flags["function"] = {name: translated(made_of) for name, made_of in functions.items()}

    @cached_property
    def inspection(self) -> Inspection:
        return inspection_of(
            self.source.path, only(self.flags, SourceFlags) | {"function": None, "state": None, "quiet": True}
        )

    @property
    def inputs(self) -> list[Port]:
        ports = [port for port in self.inspection.inputs if port.kind not in ("state", "threshold")]
        order = self.source.order
        return sorted(ports, key=lambda port: order.index(port.name) if port.name in order else 0)

    @property
    def checks_import(self) -> bool:
        """Whether the live model's outputs are what the source should give. Running one with states would change it."""
        has_states = bool(self.inspection.functions[0].states)
        return self.source.call is not None and not has_states and "outputs" not in self.flags

    def _made_up_sample(self) -> tuple[Any, ...]:
        dims, generator = self.inspection.functions[0].dims, np.random.default_rng(self.flags.get("seed", 0))

        def size_of(name: str) -> int:
            limits = dims.get(name, {})
            return int(limits.get("sizes", [min(max(limits.get("min", 0), 2), limits.get("max") or 2**31)])[0])

        return tuple(made_up(port, size_of, generator) for port in self.inputs)

    def _with_outputs(self, sample: Any) -> Arrays:
        arrays = named(sample, self.inputs)
        if self.source.call is None or not self.checks_import:
            return arrays
        arrays = {name: array.copy() for name, array in arrays.items()}  # the model may write to its inputs
        return named(self.source.call(sample), self.inspection.outputs, "output") | arrays

    def write_data(self, verifies: bool) -> None:
        """Replaces the samples among the flags by folders. Those to verify on get the live model's own outputs."""
        data = self.flags.get("data")
        if data is None and verifies and (self.source.call or self.source.example is not None):
            data = [self._made_up_sample() if self.source.example is None else self.source.example]
        if data is not None and not are_paths(data):
            self.flags["data"] = write_samples(self.folder / "data", map(self._with_outputs, samples_in(data)))
            if self.source.call and not self.checks_import:
                log.warning("the live model has states or is cut, so the comparison is with its export")
        if (data := self.flags.get("calibrate")) is not None and not are_paths(data):
            samples = (named(sample, self.inputs) for sample in samples_in(data))
            self.flags["calibrate"] = write_samples(self.folder / "calibration", samples)

    def compare_source(self, data: Path, **flags: Any) -> Verification:
        """Runs the source on the inputs of the data, and compares with its outputs."""
        copy = self.folder / "source.mil"
        if not copy.exists():
            plain = {"o": copy, "pipeline": "empty", "function": None, "state": None, "quiet": True}
            run("convert", [self.source.path], only(self.flags, SourceFlags) | plain)
        return run_for_report(Verification, "verify", [copy, copy], flags | {"data": data})

    def check_import(self) -> None:
        """For a conversion that is verified against the source's file, and not against the live model."""
        if self.checks_import and (self.folder / "data").exists():
            self.compare_source(self.folder / "data")


@contextlib.contextmanager
def job_for(model: Any, example: Example, flags: Mapping[str, Any]) -> Iterator[Job]:
    with tempfile.TemporaryDirectory(prefix="graphmill-") as folder:
        yield Job(model, example, flags, Path(folder))
