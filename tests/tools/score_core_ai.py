"""score_core_ai.py [NAME...]: converts the zoo to Core AI, runs it in Apple's runtime, and checks the results."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cases import Case, WrongError, compare
from harness import BINARY, ROOT
from sets import cases_of

sys.path.append(str(ROOT / "apps/python"))
os.environ["GRAPHMILL_PROGRAM"] = str(BINARY)
import graphmill  # noqa: E402
from graphmill._coreai import run_core_ai  # noqa: E402


def verdict(case: Case) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            report = graphmill.convert(case.model, Path(scratch, "Net.aimodel"), quiet=True)
        except graphmill.ModelError as error:
            return f"refused: {error}"
        try:
            samples = [{port.name: array for port, array in zip(report.inputs, data.inputs)} for data in case.data]
            for data, results in zip(case.data, run_core_ai(report.output, samples), strict=True):
                compare(
                    [results[port.name] for port in report.outputs], data.outputs, case.settings.get("tolerance", 1e-4)
                )
        except (WrongError, graphmill.ModelError) as error:
            return f"WRONG: {error}"
    return "right"


if __name__ == "__main__":
    cases = [case for case in cases_of("zoo") if case.name in sys.argv[1:] or not sys.argv[1:]]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for case, result in zip(cases, pool.map(verdict, cases)):
            print(f"{case.name}: {' '.join(result.split())[:300]}", flush=True)
