"""ONNX's own tests, the pitfalls and the broken files, through the interpreter and back to ONNX."""

from pathlib import Path

import pytest

from harness import case_folder

KNOWN = [line.split() for line in Path(__file__).with_name("onnx_refusals.txt").read_text().splitlines()]


def refused(verdicts):
    return {case for case, result in verdicts.items() if result["verdict"] == "refused"}


def known_refusals(way):
    return {words[1] for words in KNOWN if words[0] == way}


def test_conformance_in_the_interpreter(scoreboard):
    verdicts = scoreboard(case_folder("conformance"), "--to", "run")
    assert len(verdicts) > 1600
    assert refused(verdicts) == known_refusals("run")


def test_conformance_written_back(scoreboard):
    """One case in five, since each costs a start of onnxruntime."""
    cases = sorted(case_folder("conformance").iterdir())[::5]
    verdicts = scoreboard(*cases, "--to", "onnx")
    assert refused(verdicts) == known_refusals("onnx") & set(verdicts)


@pytest.mark.parametrize(("suite", "way"), [("pitfalls", "run"), ("pitfalls", "onnx"), ("broken", "onnx")])
def test_every_case_is_right(scoreboard, suite, way):
    verdicts = scoreboard(case_folder(suite), "--to", way)
    assert {result["verdict"] for result in verdicts.values()} == {"right"}
