"""An exception for each of the program's exit statuses."""

from ._reports import BatchReport, Report, Verification


class Error(Exception):
    """Its text is the program's whole message. Raised itself, it means that the program crashed."""

    report: Report | Verification | BatchReport | None = None
    """What had been done and found by then, if the command got that far."""


class ModelError(Error):
    """Exit status 1: the model is broken or unsupported, or a job of a batch failed."""


class UsageError(Error, ValueError):
    """Exit status 2: an argument or a configuration file is wrong."""


class VerificationError(Error):
    """Exit status 3: the results differ."""


def error_for(status: int, message: str) -> Error:
    kind = {1: ModelError, 2: UsageError, 3: VerificationError}.get(status)
    return kind(message) if kind else Error(f"the process ended with status {status}\n{message}".strip())
