"""The program's commands as functions."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._coreai import convert_to_core_ai, verify_core_ai
from ._flags import BatchFlags, ConvertFlags, File, InspectFlags, VerifyFlags, check_keywords
from ._job import inspection_of, job_for
from ._process import run, run_for_report
from ._reports import BatchReport, Inspection, Report, Verification
from ._sources import Example, FlexibleAxes

if TYPE_CHECKING:
    from typing import Unpack

# With these, the result is not meant to give the source's own outputs.
_EDITS = ("detector", "image_output", "kv_cache", "pipeline", "softmax")


def convert(
    model: Any,
    output: File | None = None,
    *,
    example_inputs: Any = None,
    flexible_axes: FlexibleAxes | None = None,
    dynamic_shapes: Any = None,
    **flags: Unpack[ConvertFlags],
) -> Report:
    """Converts a model, and writes it to `output`, whose ending chooses the format.

    `model` is a path, an nn.Module, an ExportedProgram, a ScriptModule, a Keras model, a tf.function or an ONNX
    ModelProto. An nn.Module needs `example_inputs`, and its sizes are fixed but for `flexible_axes`, or for
    torch.export's own `dynamic_shapes`. The other keywords are the flags of `graphmill convert`.
    """
    check_keywords(flags, ConvertFlags)
    with job_for(model, Example(example_inputs, flexible_axes or {}, dynamic_shapes), flags) as job:
        verifies = bool(flags.get("verify"))
        job.write_data(verifies)
        is_core_ai = output is not None and Path(output).suffix == ".aimodel"
        if verifies and (is_core_ai or any(map(flags.get, _EDITS))):
            job.check_import()
        if output is not None and is_core_ai:
            return convert_to_core_ai(job, Path(output))
        return run_for_report(Report, "convert", [job.source.path], job.flags | {"o": output})


def verify(
    source: Any,
    converted: File,
    *,
    example_inputs: Any = None,
    flexible_axes: FlexibleAxes | None = None,
    dynamic_shapes: Any = None,
    **flags: Unpack[VerifyFlags],
) -> Verification:
    """Runs a converted model beside its source, which is as for `convert`. Raises VerificationError if they differ."""
    check_keywords(flags, VerifyFlags)
    with job_for(source, Example(example_inputs, flexible_axes or {}, dynamic_shapes), flags) as job:
        job.write_data(verifies=True)
        if Path(converted).suffix == ".aimodel":
            job.check_import()
            return verify_core_ai(job, Path(converted))
        return run_for_report(Verification, "verify", [job.source.path, converted], job.flags)


def inspect(model: Any, *, example_inputs: Any = None, **flags: Unpack[InspectFlags]) -> Inspection:
    """A model's inputs, outputs, ops and size. Printing the result shows them, or with `swift` the code to call it."""
    check_keywords(flags, InspectFlags)
    with job_for(model, Example(example_inputs), flags) as job:
        facts = inspection_of(job.source.path, job.flags | {"swift": None})
        return replace(facts, text=run("inspect", [job.source.path], job.flags | {"quiet": True}))


def batch(manifest: File, **flags: Unpack[BatchFlags]) -> BatchReport:
    """Converts the models of a manifest. If a job fails, the exception's `report` has the outcomes of all."""
    check_keywords(flags, BatchFlags)
    return run_for_report(BatchReport, "batch", [manifest], flags)
