"""Each backend gives each broken model the answer that its case asks for. The oracles judge what survives."""

import json
import subprocess

import pytest

from harness import BINARY, case_folder

BACKENDS = ["program", "neuralnetwork", "onnx", "json", "mil", "pytorch", "paddle", "dot", "svg"]


def test_these_are_all_the_backends(graphmill):
    listed = [line.split()[0] for line in graphmill("list", "backends").stdout.splitlines() if " name for " not in line]
    assert sorted(listed) == sorted(BACKENDS)


def fault_in(case, backend, folder):
    settings = json.loads((case / "case.json").read_text())
    folder.mkdir()
    command = [BINARY, "convert", case / "model.onnx", "--to", backend, "-o", folder / "out"]
    done = subprocess.run(command, capture_output=True, timeout=300, encoding="utf-8", errors="replace")
    if done.returncode == 0:
        return "accepted" if settings["expect"] == "refuse" else None
    message = done.stderr.replace(str(case), "").lower()
    names_cause = all(any(word.lower() in message for word in words) for words in settings.get("mention", []))
    is_clean = done.returncode == 1 and "graphmill itself" not in message and not any(folder.iterdir())
    return None if is_clean and names_cause else f"exit status {done.returncode}: {done.stderr}"


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_case_ends_as_it_asks(tmp_path, backend):
    cases = [settings.parent for settings in case_folder("broken").glob("*/case.json")]
    faults = {case.name: fault_in(case, backend, tmp_path / case.name) for case in cases}
    assert len(faults) > 40
    assert {name: fault for name, fault in faults.items() if fault} == {}
