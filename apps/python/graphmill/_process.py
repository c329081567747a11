"""Runs a program, and passes on its log, its progress and a Ctrl-C."""

import json
import logging
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from ._errors import Error, error_for
from ._flags import words_for
from ._reports import BatchReport, Report, Verification, parsed

log = logging.getLogger("graphmill")
AnyReport = TypeVar("AnyReport", Report, Verification, BatchReport)


def program() -> str:
    """The one that was installed with this package, unless GRAPHMILL_PROGRAM names another."""
    if named := os.environ.get("GRAPHMILL_PROGRAM"):
        return named
    [installed] = (file for file in metadata.files("graphmill") or [] if file.match("bin/graphmill"))
    return str(installed.locate())


def _follow(lines: Iterable[str], shows_progress: bool) -> str:
    """Logs the lines up to the first error, and returns the rest."""
    message: list[str] = []
    with tqdm(disable=not shows_progress, leave=False, delay=0.2, bar_format="{desc} {bar} {n}/{total}") as bar:
        for line in lines:
            if step := re.fullmatch(r"progress: (\d+)/(\d+) (.*)\n", line):
                bar.total, bar.desc = int(step[2]), step[3]
                bar.update(int(step[1]) - bar.n)
            elif message or line.startswith("error: "):
                message.append(line)
            else:
                bar.clear()
                level = logging.WARNING if line.startswith("warning: ") else logging.INFO
                log.log(level, "%s", line.removeprefix("warning: ").rstrip())
    return "".join(message).removeprefix("error: ").strip()


def run_process(words: Sequence[object], quiet: bool = False) -> tuple[str, Error | None]:
    """Gives what it printed, and how it failed."""
    is_watched = "ipykernel" in sys.modules or sys.stderr.isatty()
    with tempfile.TemporaryFile("w+", encoding="utf-8") as printed:
        options: dict[str, Any] = {
            "stdout": printed,
            "stderr": subprocess.PIPE,
            "encoding": "utf-8",
            "errors": "replace",
        }
        with subprocess.Popen(list(map(str, words)), **options) as child:
            try:
                message = _follow(child.stderr or [], is_watched and not quiet)
            except BaseException:
                child.terminate()  # it removes what it has staged
                child.communicate()
                raise
        printed.seek(0)
        text = printed.read().rstrip()
    return text, error_for(child.returncode, message or text) if child.returncode else None


def _command(name: str, paths: Sequence[object], flags: Mapping[str, Any]) -> tuple[str, Error | None]:
    words = [program(), name, "--progress-lines", *words_for(flags), "--", *paths]
    return run_process(words, flags.get("quiet", False))


def run(name: str, paths: Sequence[object], flags: Mapping[str, Any]) -> str:
    text, error = _command(name, paths, flags)
    if error:
        raise error
    return text


def run_for_report(kind: type[AnyReport], name: str, paths: Sequence[object], flags: Mapping[str, Any]) -> AnyReport:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(flags.get("report") or f"{scratch}/report.json")
        earlier = file.stat() if file.exists() else None
        text, error = _command(name, paths, {**flags, "report": file})
        is_written = file.exists() and file.stat() != earlier
        if error and not is_written:
            raise error
        report = parsed(kind, json.loads(file.read_bytes()) if is_written else {}, text)
    if error:
        error.report = report
        raise error
    return report
