"""Converts, checks and runs neural networks. Each call runs the graphmill program, in a process of its own."""

from ._commands import batch, convert, inspect, verify
from ._errors import Error, ModelError, UsageError, VerificationError
from ._reports import BatchReport, Function, Inspection, Job, Output, Port, Report, Verification
from ._runtime import Model, load

__all__ = [
    "BatchReport",
    "Error",
    "Function",
    "Inspection",
    "Job",
    "Model",
    "ModelError",
    "Output",
    "Port",
    "Report",
    "UsageError",
    "Verification",
    "VerificationError",
    "batch",
    "convert",
    "inspect",
    "load",
    "verify",
]
