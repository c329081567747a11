"""The sets of cases that `./dev score` takes whole and `./dev test` in part, and the verdict that each must get."""

import json
import random
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from cases import Case, find_cases
from harness import BINARY, ROOT, TOOLS, case_folder
from scoreboard import Result
from targets import TARGETS

PINS = ROOT / "tests/oracle/pinned.toml"
# What the tests ask of TensorFlow's generators: architectures that are quick to write, and a seeded part of the ops.
TF_MODELS = ["dynamic_rnn_tf1", "facenet_tf1", "greedy_decoder", "mobilenet_v1_quant_tf1", "unet"]
TF_SAMPLE = ["--sample", "120"]


@dataclass(frozen=True)
class CaseSet:
    title: str
    generator: tuple[str, ...]  # the arguments of case_folder


SETS = {
    "zoo": CaseSet("Zoo", ("zoo",)),
    "pitfalls": CaseSet("Pitfalls", ("pitfalls",)),
    "conformance": CaseSet("ONNX's tests, operands made constant", ("conformance",)),
    "published": CaseSet("ONNX's tests, as published", ("conformance", "--as-published")),
    "rewrites": CaseSet("Faults of rewrites", ("rewrite_faults",)),
    "field": CaseSet("Faults from the field", ("field_faults",)),
    "random": CaseSet("Random graphs", ("random_graphs", "100", "0")),
    "torch_zoo": CaseSet("PyTorch's archives of the zoo, and traps", ("torch_zoo",)),
    "torch_ops": CaseSet("PyTorch's own op tests", ("torch_ops",)),
    "mlmodels": CaseSet("Core ML neural networks", ("mlmodels",)),
    "tf_zoo": CaseSet("TensorFlow zoo", ("tf_zoo",)),
    "tf_ops": CaseSet("TensorFlow's ops and Keras's layers", ("tf_ops",)),
    "tf_field": CaseSet("Rarer forms of TensorFlow files", ("tf_field",)),
    "tf_keras": CaseSet("Rarer forms of Keras models", ("tf_keras",)),
    "broken": CaseSet("Broken files", ("broken",)),
}


def cases_of(name: str, *more_words: str) -> list[Case]:
    return find_cases([case_folder(*SETS[name].generator, *more_words)])


def sample(cases: list[Case], to: str, count: int, seed: str = "") -> list[Case]:
    """A seeded choice of cases that the backend's format can hold, so that every one of them is tried."""
    shuffled = random.Random(to + seed).sample(cases, len(cases))
    return list(islice(filter(TARGETS[to].reaches, shuffled), count))


def score(to: str, sets: dict[str, list[Case]], jobs: int) -> dict[str, list[Result]]:
    """Runs scoreboard.py once, as a runtime takes seconds to start. A case that two sets share is scored once too."""
    distinct = {case.digest: case.folder for case in chain(*sets.values())}
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "verdicts.json")
        flags = ["--graphmill", BINARY, "--to", to, "--json", report, "-j", str(jobs), "--no-summary"]
        subprocess.run([sys.executable, TOOLS / "scoreboard.py", *flags, *distinct.values()], stdout=sys.stderr)
        results = dict(zip(distinct, json.loads(report.read_text()), strict=True))
    return {name: [Result(**results[case.digest]) for case in cases] for name, cases in sets.items()}


def pinned(to: str, name: str) -> dict[str, str]:
    """The verdict of each case of a set that is known not to be right."""
    pins = tomllib.loads(PINS.read_text())
    return {
        case: verdict
        for verdict in ("refused", "unjudged")
        for pin in pins.get(verdict, [])
        if to in pin["to"] and name in pin["sets"]
        for case in pin["cases"]
    }


def surprises(to: str, name: str, results: list[Result]) -> list[str]:
    """A line for each case that is not right and not pinned, or that has another verdict than its pin."""
    pins = pinned(to, name)
    return [
        f"{to} {name}/{result.case} is {result.verdict}, not {pins.get(result.case, 'right')}: {result.detail[:300]}"
        for result in results
        if result.verdict not in ([pins[result.case]] if result.case in pins else ["right", "beyond"])
    ]
