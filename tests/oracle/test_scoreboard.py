"""The tools that score cases notice a wrong result, a runtime that fails, and a verdict that is not as pinned."""

import os
import signal
import time

import numpy as np
import onnx
import pytest

import score
import scoreboard
import sets
from cases import Case
from harness import BINARY, write_onnx
from scoreboard import Result, Scorer


def test_a_result_is_held_against_the_expected_one(tmp_path):
    x = np.float32([1, 2])
    for name, op, y in [("good", "Neg", -x), ("bad", "Neg", x), ("unknown", "com.example.Warp", x)]:
        (data := tmp_path / name / "test_data_set_0").mkdir(parents=True)
        write_onnx(data.parent / "model.onnx", f"g (float[2] x) => (float[2] y) {{ y = {op}(x) }}")
        onnx.save_tensor(onnx.numpy_helper.from_array(x, "x"), data / "input_0.pb")
        onnx.save_tensor(onnx.numpy_helper.from_array(y, "y"), data / "output_0.pb")
    good, bad, unknown = (Case(tmp_path / name) for name in ("good", "bad", "unknown"))
    results = sets.score("run", {"one": [good, bad], "other": [unknown, good]}, jobs=2)
    verdicts = {name: [result.verdict for result in each] for name, each in results.items()}
    assert verdicts == {"one": ["right", "WRONG"], "other": ["refused", "right"]}


class Unruly(Scorer):
    def score(self, case):
        if case.name == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        while case.name == "hangs":
            time.sleep(1)
        return Result(case.name, "right")


@pytest.mark.parametrize(("name", "seconds", "detail"), [("dies", 300, "killed"), ("hangs", 2, "hangs")])
def test_a_runtime_that_fails_costs_one_case(tmp_path, monkeypatch, name, seconds, detail):
    monkeypatch.setattr(scoreboard, "CASE_SECONDS", seconds)
    cases = [Case(tmp_path / each) for each in ("before", name, "after")]
    results = [result for _, result in scoreboard.score_all(Unruly(str(BINARY), "run", "float32", []), cases, 1)]
    assert [result.verdict for result in results] == ["right", "CRASHED", "right"]
    assert detail in results[1].detail


@pytest.mark.parametrize("verdict", scoreboard.VERDICTS)
def test_a_pin_holds_both_ways(tmp_path, monkeypatch, verdict):
    monkeypatch.setattr(sets, "PINS", tmp_path / "pinned.toml")
    sets.PINS.write_text('[[unjudged]]\nto = ["onnx"]\nsets = ["zoo"]\ncases = ["pinned"]')
    assert bool(sets.surprises("onnx", "zoo", [Result("pinned", verdict)])) == (verdict != "unjudged")
    for to, name, case in [("onnx", "zoo", "other"), ("run", "zoo", "pinned"), ("onnx", "pitfalls", "pinned")]:
        assert bool(sets.surprises(to, name, [Result(case, verdict)])) == (verdict not in ("right", "beyond"))


def test_the_table_counts_each_verdict_and_joins_like_rows():
    mixed = [Result("", verdict) for verdict in ("right", "right", *scoreboard.VERDICTS)]
    results = {"run": {"zoo": mixed[:3]}, "program": {"zoo": mixed}, "onnx": {"zoo": mixed[:3]}}
    assert list(score.table(results, ["zoo"]))[2:] == [
        ["Zoo", "`run`, `onnx`", "3", "0", "0", "0", "0", "100.0%"],
        ["Zoo", "`program`", "3", "1", "2", "1", "1", "42.9%"],
    ]
