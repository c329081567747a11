"""The Python package, on files. oracle/test_python_sources.py hands it live models."""

import json
import logging
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import graphmill as api
from graphmill import _flags
from harness import EXAMPLES, ROOT, onnxruntime_outputs

DIGITS = EXAMPLES / "digits.onnx"
IMAGES = np.load(EXAMPLES / "digits.npz")["image"]
HEEDS_INTERRUPTS = "signal.signal(signal.SIGINT, signal.default_int_handler)"  # as a background job does not
IN_ANOTHER_PROCESS = os.environ | {"PYTHONPATH": str(ROOT / "apps/python")}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("command", "keywords"),
    [
        ("convert", _flags.ConvertFlags),
        ("verify", _flags.VerifyFlags),
        ("inspect", _flags.InspectFlags),
        ("batch", _flags.BatchFlags),
    ],
)
def test_the_keywords_are_the_flags(graphmill, command, keywords):
    flags = set(re.findall(r"^  (?:-\w, +| {8})?(--?[\w-]+)", graphmill(command, "--help").stdout, re.MULTILINE))
    taken_care_of = {"--help", "--progress-lines", "--json", "-o"}
    assert {_flags.flag_for(keyword) for keyword in keywords.__optional_keys__} == flags - taken_care_of


def test_a_conversion_gives_a_typed_report():
    report = api.convert(DIGITS, "-Digits.mlpackage", dim={"batch": range(1, 17)}, target="iOS18", verify=True)
    assert report.output.is_dir() and report.from_ == "onnx"
    assert report.inputs == [api.Port("image", "array", "fp32[batch, 1, 8, 8]", "fp32", ["batch", 1, 8, 8], "")]
    assert report.functions[0].dims["batch"]["max"] == 16
    assert report.verification.passed and report.verification.outputs[0].verdict == "same"
    assert str(report).startswith("wrote -Digits.mlpackage")


def test_values_are_spelled_as_on_the_command_line():
    flags = {"input": {"x": (1, 3, range(8, 17))}, "image_mean": [0.5, 0.25], "gate": ["a=1", "b=2"], "force": False}
    flags |= {"function": {"short": {"n": 1, "m": [2, 4]}, "other": DIGITS}, "j": 2, "author": "", "seed": None}
    assert list(_flags.words_for(flags)) == [
        *("--input=x=1,3,8..16", "--image-mean=0.5,0.25", "--gate=a=1", "--gate=b=2", "--force=false"),
        *("--function=short:n=1:m=2,4", f"--function=other={DIGITS}", "-j", "2", "--author", ""),
    ]


@pytest.mark.parametrize(
    "data",
    [IMAGES, (IMAGES,), {"image": IMAGES}, list(IMAGES[:3, None]), iter([{"image": IMAGES}]), EXAMPLES / "digits.npz"],
)
def test_samples_come_in_any_form(data):
    api.convert(DIGITS, "Digits.mlpackage", dim="batch=1..512")
    assert "seed" not in api.verify(DIGITS, "Digits.mlpackage", data=data).inputs[0]


def test_each_exit_status_is_an_exception(tmp_path):
    (tmp_path / "broken.onnx").write_bytes(DIGITS.read_bytes()[:999])
    with pytest.raises(api.ModelError, match="broken.onnx"):
        api.convert("broken.onnx")
    with pytest.raises(api.UsageError, match='unknown dimension "btach"'):
        api.convert(DIGITS, dim={"btach": 1})
    with pytest.raises(TypeError, match="'tagret'"):
        api.convert(DIGITS, tagret="iOS18")
    with pytest.raises(api.UsageError, match="has 2 arrays"):
        api.convert(DIGITS, verify=True, data=[[IMAGES, IMAGES]])
    with pytest.raises(api.VerificationError, match="(?s)the results differ.*caused by the pass") as caught:
        api.convert(DIGITS, "Bad.mlpackage", compress="palette1", verify=True, data=IMAGES, atol=0)
    assert not caught.value.report.verification.passed and not (tmp_path / "Bad.mlpackage").exists()


def test_a_crash_is_an_exception_too(tmp_path, monkeypatch):
    (tmp_path / "crash").write_text("#!/bin/sh\nkill -SEGV $$\n")
    (tmp_path / "crash").chmod(0o755)
    monkeypatch.setenv("GRAPHMILL_PROGRAM", str(tmp_path / "crash"))
    with pytest.raises(api.Error, match="ended with status -11"):
        api.convert(DIGITS)


def test_warnings_are_logged(caplog):
    with caplog.at_level(logging.WARNING):
        report = api.convert(DIGITS)
    assert caplog.messages == report.warnings and "batch may be from 1 to 2048" in report.warnings[0]


def test_a_loaded_classifier_takes_a_picture():
    labels = [f"digit {i}" for i in range(10)]
    api.convert(DIGITS, "Digits.mlpackage", image="image", image_scale="1/255", labels=labels)
    pixels = (IMAGES[0, 0] * 255).round().astype(np.uint8)
    [expected] = onnxruntime_outputs(DIGITS, {"image": pixels[None, None] / np.float32(255)})["probabilities"]
    model = api.load("Digits.mlpackage")
    for picture in (pixels, Image.fromarray(pixels)):
        found = model.predict({"image": picture})
        assert found["classLabel"] == labels[expected.argmax()]
        np.testing.assert_allclose([found["classLabel_probs"][label] for label in labels], expected, atol=0.01)
    with pytest.raises(api.UsageError, match="takes image"):
        model.predict({"picture": pixels})


def test_loaded_functions_share_a_state(tmp_path):
    [counter] = re.findall(r"```\n(mil 2.*?)```", (ROOT / "docs/guides/functions-and-states.md").read_text(), re.DOTALL)
    (tmp_path / "counter.mil").write_text(counter)
    api.convert("counter.mil", "Counter.mlpackage")
    add, read = api.load("Counter.mlpackage"), api.load("Counter.mlpackage", "read")
    state = add.make_state()
    for _ in range(3):
        add.predict({"x": np.ones((1, 32))}, state)
    np.testing.assert_equal(read.predict({"scale": [2]}, state), {"y": np.full((1, 32), 6)})
    np.testing.assert_equal(read.predict({"scale": [2]}), {"y": np.zeros((1, 32))})


def test_inspect_and_batch(tmp_path):
    assert api.inspect(DIGITS).ops["conv"] == 2 and "2  conv" in str(api.inspect(DIGITS))
    jobs = [{"model": str(DIGITS), "verify": True}, {"model": str(DIGITS), "out": "b.mlpackage", "dim": {"n": 1}}]
    (tmp_path / "models.json").write_text(json.dumps({"jobs": jobs}))
    with pytest.raises(api.ModelError, match="unknown dimension") as caught:
        api.batch("models.json", j=1)
    assert [(job.status, job.verdict) for job in caught.value.report.jobs] == [("failed", None), ("converted", "same")]
    assert "import CoreML" in str(api.inspect("converted/digits.mlpackage", swift=True))


def test_no_framework_is_imported():
    script = f"import sys, graphmill; graphmill.convert({str(DIGITS)!r}, verify=True); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], env=IN_ANOTHER_PROCESS, text=True).split()
    assert not {"torch", "tensorflow", "keras", "onnx", "google.protobuf", "coreai"} & set(modules)


def test_a_notebook_shows_progress_and_an_interrupt_leaves_nothing(tmp_path):
    np.savez("many.npz", image=np.tile(IMAGES[:1], (100_000, 1, 1, 1)))
    call = f"graphmill.convert({str(DIGITS)!r}, dim='batch=1', verify=True, data='many.npz')"
    script = f"import graphmill, signal, sys; sys.modules['ipykernel'] = sys; {HEEDS_INTERRUPTS}; {call}"
    with subprocess.Popen([sys.executable, "-c", script], env=IN_ANOTHER_PROCESS, stderr=subprocess.PIPE) as child:
        shown = b""
        while b"running the" not in shown and (more := child.stderr.read1()):
            shown += more
        child.send_signal(signal.SIGINT)  # to Python alone, as a notebook does
        assert b"KeyboardInterrupt" in child.communicate()[1]
    assert [path.name for path in tmp_path.iterdir()] == ["many.npz"]
