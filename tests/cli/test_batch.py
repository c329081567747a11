import contextlib
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import time
from xml.etree import ElementTree

import jsonschema
import numpy as np
import pytest

from harness import BINARY, EXAMPLES, ROOT

SCHEMA = json.loads((ROOT / "schemas/manifest.schema.json").read_text())


class Batch:
    """A manifest in another folder than the current one, with the models a, b and c."""

    def __init__(self, graphmill):
        self.graphmill, self.folder = graphmill, graphmill.folder / "my prôject"
        self.path = self.folder / "manifest.json"
        (self.folder / "models").mkdir(parents=True)
        for name in "abc":
            shutil.copy(EXAMPLES / "xor.json", self.folder / f"models/{name}.json")
        shutil.copy(ROOT / "tests/data/endless.json", self.folder)
        self.write({"model": "models/*.json"})

    def write(self, *jobs, **defaults):
        self.path.write_text(json.dumps({"defaults": {"to": "mil"} | defaults, "jobs": jobs}, indent=1))

    def run(self, *flags, status=0):
        self.done = self.graphmill("batch", self.path, "--report", "report.json", *flags, status=status)
        self.jobs = json.loads((self.graphmill.folder / "report.json").read_text())["jobs"]
        return {job["output"].removeprefix("converted/"): job["status"] for job in self.jobs}

    def converted(self, *flags):
        return [name for name, status in self.run(*flags).items() if status == "converted"]

    def start_endless_job(self, **options):
        """Gives the batch's process, and the id of the job's, which is part of its stage's name."""
        self.write({"model": "models/a.json"}, {"model": "endless.json", "verify": True, "timeout": 120})
        process = subprocess.Popen(
            [BINARY, "batch", self.path, "-j", "1"], stdout=subprocess.PIPE, text=True, **options
        )
        while not (staged := list(self.folder.glob("converted/.graphmill-*/endless.mil"))):
            assert process.poll() is None
            time.sleep(0.02)
        return process, int(staged[0].parent.name.split("-")[-2])


@pytest.fixture
def batch(graphmill):
    return Batch(graphmill)


def test_a_job_gives_what_convert_gives(batch, graphmill):
    job = {
        "model": "models/a.json",
        "to": ["json", "mil"],
        "dim": {"batch": [2, 4.0]},
        "Skip-Pass": "const_elimination",
    }
    batch.write(job, out="out/{folder}/{to}/{name}{ext}", report="{name}.{to}.json")
    assert batch.converted() == ["out/models/json/a.json", "out/models/mil/a.mil"]
    alone = graphmill.convert(EXAMPLES / "xor.json", "a.json", "--dim", "batch=2,4", "--skip-pass", "const_elimination")
    assert (batch.folder / "out/models/json/a.json").read_text() == alone.read_text()
    assert json.loads((batch.folder / "a.mil.json").read_text())["to"] == "mil"


def test_the_example_and_the_schema_are_current(batch, graphmill):
    jsonschema.validate(json.loads((EXAMPLES / "batch.json").read_text()), SCHEMA)
    shutil.copytree(EXAMPLES, graphmill.folder / "examples")
    assert graphmill("batch", "examples/batch.json").stdout == "3 jobs: 3 converted\n"
    flags = set(re.findall(r"^\s+--([a-z0-9-]+)", graphmill("convert", "--help").stdout, re.MULTILINE))
    keys = {flag.replace("-", "_") for flag in flags - {"print-pipeline", "profile", "progress-lines"}} | {
        "model",
        "out",
        "timeout",
    }
    assert set(SCHEMA["$defs"]["job"]["properties"]) == keys


def test_only_what_has_changed_is_converted_again(batch, graphmill):
    (batch.folder / "base.json").write_text('{"extends": "default"}')
    (batch.folder / "mine.json").write_text('{"extends": "base.json"}')
    batch.write({"model": "models/[ab].json"}, {"model": "models/c.json", "pipeline": "mine.json"})
    assert batch.converted() == ["a.mil", "b.mil", "c.mil"]
    assert batch.converted() == []
    shutil.copytree(batch.folder, graphmill.folder / "checkout", copy_function=shutil.copy)
    assert graphmill("batch", "checkout/manifest.json").stdout == "3 jobs: 3 skipped\n"

    model = batch.folder / "models/a.json"
    before = model.stat()
    model.write_text(model.read_text().replace("-2", "-3"))
    os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "convert models/a.json -> converted/a.mil" in graphmill("batch", batch.path, "--dry-run").stdout
    assert batch.converted() == ["a.mil"]
    (batch.folder / "converted/b.mil").write_text("damaged")
    assert batch.converted() == ["b.mil"]
    (batch.folder / "base.json").write_text('{"extends": "empty"}')
    assert batch.converted() == ["c.mil"]
    batch.write({"model": "models/a.json", "dim": "batch=2"}, {"model": "models/b.json"})
    assert batch.converted() == ["a.mil"]


def test_external_data_and_side_files_count(batch):
    import onnx

    onnx.save(onnx.load(EXAMPLES / "digits.onnx"), batch.folder / "m.onnx", save_as_external_data=True, location="w")
    batch.write({"model": "m.onnx"})
    assert (batch.converted(), batch.converted()) == (["m.mil"], [])
    (np.fromfile(batch.folder / "w", np.float32) * 2).tofile(batch.folder / "w")
    assert batch.converted() == ["m.mil"]
    (batch.folder / "converted/m.mil.safetensors").unlink()
    assert batch.converted() == ["m.mil"]


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"model": "model/*.json"}, "no file matches"),
        ({"model": "endless.json", "precison": "float16"}, 'did you mean "precision"'),
        ({"model": "endless.json", "precision": "half"}, "float16, float32"),
        ({"model": "endless.json", "precision": ["float16", "float32"]}, "not a list"),
        ({"model": "endless.json", "to": "onxx"}, 'did you mean "onnx"'),
        ({"model": "endless.json", "skip_pass": ["nothing"]}, "unknown pass"),
        ({"model": "endless.json", "dim": "batch"}, "--dim"),
        ({"model": "endless.json", "timeout": 0}, "above 0"),
        ({"model": "endless.json", "out": "{stem}"}, "may have only {name}"),
        ({"model": "endless.json", "out": "x/../converted/A.mil"}, "clashes"),
        ({"model": "endless.json", "out": "converted/a.mil/inner"}, "clashes"),
        ({"model": "endless.json", "out": "models"}, "clashes"),
    ],
)
def test_the_manifest_is_checked_before_any_work(batch, graphmill, job, message):
    batch.write({"model": "models/*.json"}, job)
    error = graphmill("batch", batch.path, status=2).stderr
    assert message in error and re.search(r"manifest.json:\d+:\d+: jobs\[1\]", error)
    assert not (batch.folder / "converted").exists()


def test_a_failure_costs_one_job_and_is_in_every_report(batch, graphmill):
    (batch.folder / "<b&d|>.onnx").write_text("<html>")
    batch.write({"model": "*.onnx"}, {"model": "endless.json", "verify": True, "timeout": 0.3}, {"model": "models/a*"})
    statuses = batch.run("--junit", "r.xml", "--markdown", "r.md", "-q", status=1)
    assert statuses == {"<b&d|>.mil": "failed", "a.mil": "converted", "endless.mil": "timed out"}
    assert batch.done.stderr == "" and "3 jobs: 1 converted, 1 failed, 1 timed out" in batch.done.stdout
    assert not list(batch.folder.glob("converted/.graphmill-*"))
    suite = ElementTree.parse(graphmill.folder / "r.xml").getroot()
    assert (suite.get("tests"), suite.get("failures")) == ("3", "2")
    assert suite[0].find("failure").get("message") == batch.jobs[0]["error"] != ""
    assert [row.count("|") for row in (graphmill.folder / "r.md").read_text().splitlines()[2:]] == [8] * 5


def test_the_summary_has_sizes_and_verdicts_also_for_skipped_jobs(batch, graphmill):
    batch.write({"model": "models/a.json", "verify": True}, {"model": "models/b.json"})
    for _ in range(2):
        batch.run("--markdown", "r.md")
        size = (batch.folder / "converted/a.mil").stat().st_size
        assert [(job["output_bytes"], job["verdict"]) for job in batch.jobs] == [(size, "same"), (size, None)]
        assert f"| {size} bytes | same |" in (graphmill.folder / "r.md").read_text()


def test_variables_come_from_the_environment(batch, monkeypatch):
    job = {"model": "models/${MODEL}.json", "out": "${OUT}/{name}.mil"}
    batch.path.write_text(json.dumps({"variables": {"MODEL": None, "OUT": "usual"}, "jobs": [job]}))
    jsonschema.validate(json.loads(batch.path.read_text()), SCHEMA)
    assert "the environment has no MODEL" in batch.graphmill("batch", batch.path, status=2).stderr
    monkeypatch.setenv("MODEL", "b")
    assert batch.converted() == ["usual/b.mil"]
    monkeypatch.setenv("OUT", "other")
    assert batch.converted() == ["other/b.mil"]
    batch.path.write_text(json.dumps({"variables": ["MODEL"], "jobs": [job]}))
    assert '"OUT" is not among the "variables"' in batch.graphmill("batch", batch.path, status=2).stderr


@pytest.mark.parametrize(("variables", "text"), [({}, "${HOME}"), ({"variables": ["HOME"]}, "$${HOME}")])
def test_a_dollar_is_text_without_variables_or_when_doubled(batch, variables, text):
    batch.path.write_text(json.dumps(variables | {"jobs": [{"model": "models/a.json", "author": text}]}))
    batch.run()
    assert "author: ${HOME}" in batch.graphmill("inspect", batch.folder / "converted/a.mlpackage").stdout


def test_only_a_default_dim_may_name_an_axis_that_a_model_lacks(batch):
    shutil.copy(EXAMPLES / "digits.onnx", batch.folder)
    batch.write({"model": "digits.onnx"}, {"model": "models/a.json", "dim": {"n": 1}}, dim={"batch": 4, "length": 9})
    assert batch.run(status=1) == {"a.mil": "failed", "digits.mil": "converted"}
    assert "fp32[4, 1, 8, 8]" in (batch.folder / "converted/digits.mil").read_text()


def test_two_stars_stand_for_any_number_of_folders(batch):
    for name in ("one/d", "one/two/e", ".hidden/f"):
        (batch.folder / "models" / name).parent.mkdir()
        shutil.copy(EXAMPLES / "xor.json", batch.folder / f"models/{name}.json")
    (batch.folder / "models/one/loop").symlink_to("..")
    batch.write({"model": "models/**/*.json"})
    assert batch.converted() == [f"{name}.mil" for name in "abcde"]
    batch.write({"model": f"{batch.folder}/models/*/?.json"})
    assert list(batch.run()) == ["d.mil"]


def test_a_name_stays_text_in_reports_and_on_the_terminal(batch, graphmill):
    (batch.folder / "-x\uffff\u009b\u202e.onnx").write_text("<html>")
    batch.write({"model": "*.onnx"})
    batch.run("--junit", "r.xml", status=1)
    assert batch.done.stdout.isascii()
    case = ElementTree.parse(graphmill.folder / "r.xml").getroot()[0]
    assert case.get("classname") == r"-x\xef\xbf\xbf\xc2\x9b\xe2\x80\xae.onnx"


def test_a_job_ignores_the_signals_that_the_batch_ignores(batch):
    process, job = batch.start_endless_job(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    os.kill(job, signal.SIGHUP)
    os.kill(job, signal.SIGTERM)
    assert f"ended by signal {signal.SIGTERM:d} " in process.communicate()[0]


def test_fail_fast_starts_no_more_jobs(batch):
    (batch.folder / "large.onnx").write_text("not a model" * 1000)
    batch.write({"model": ["large.onnx", "models/a.json"]})
    assert batch.run("-j", "1", "--fail-fast", status=1) == {"a.mil": "not run", "large.mil": "failed"}


def test_a_killed_job_costs_only_itself(batch):
    process, job = batch.start_endless_job()
    os.kill(job, signal.SIGKILL)
    assert "2 jobs: 1 converted, 1 crashed" in process.communicate()[0]
    assert process.returncode == 1


def test_an_interrupted_batch_goes_on_where_it_stopped(batch):
    process, job = batch.start_endless_job()
    process.terminate()
    assert process.wait() == -signal.SIGTERM
    with pytest.raises(ProcessLookupError):
        os.kill(job, 0)
    assert not list(batch.folder.glob("converted/.graphmill-*"))
    batch.write({"model": "models/*.json"})
    assert batch.converted() == ["b.mil", "c.mil"]


def test_shards_are_even_by_size(batch, graphmill):
    with (batch.folder / "models/b.json").open("a") as large:
        large.write(" " * 5000)
    assert [batch.converted("--shard", f"{i}/2") for i in (1, 2)] == [["b.mil"], ["a.mil", "c.mil"]]
    assert batch.run("--shard", "9/9") == {}
    assert "from 1 to N" in graphmill("batch", batch.path, "--shard", "0/2", status=2).stderr


def test_the_gnu_parallel_example_fills_one_folder(batch, graphmill):
    environment = os.environ | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}", "HOME": str(graphmill.folder)}
    subprocess.run([EXAMPLES / "ci/gnu-parallel.sh", batch.path, "3"], cwd=batch.folder, env=environment, check=True)
    assert [ElementTree.parse(path).getroot().get("tests") for path in batch.folder.glob("shard-*.xml")] == ["1"] * 3
    assert batch.converted() == []


def on_a_terminal(*words, **variables):
    reader, writer = pty.openpty()
    process = subprocess.Popen([BINARY, *words], stdout=writer, stderr=writer, env={"TERM": "xterm"} | variables)
    os.close(writer)
    shown = b""
    with contextlib.suppress(OSError):  # how Linux says that the other end has closed
        while chunk := os.read(reader, 4096):
            shown += chunk
    os.close(reader)
    assert process.wait() == 0
    return shown.decode()


def test_a_bar_and_colour_are_only_for_terminals(batch):
    shown = on_a_terminal("batch", batch.path)
    assert "] 2/3 jobs" in shown and "\x1b[32m" in shown
    assert "\x1b[32m" not in on_a_terminal("batch", batch.path, "-v", NO_COLOR="1")
    assert on_a_terminal("batch", batch.path, "-q").strip() == "3 jobs: 3 skipped"
    assert "writing" in on_a_terminal("convert", EXAMPLES / "xor.json", "-o", batch.folder / "x.mil")
    batch.run("-v")
    assert batch.done.stderr.splitlines() == [f"skipped   converted/{name}.mil" for name in "abc"]


def test_a_job_that_starts_again_for_a_large_weight_still_watches_its_model(graphmill, onnx_model, tmp_path):
    (tmp_path / "jobs.json").write_text('{"jobs": [{"model": "model.onnx", "report": "report.json"}]}')
    for weight in (1e5, 2e5):
        text = "g (float[1, 128] x) => (float[1, 128] y) { y = MatMul(x, w) }"
        onnx_model(text, w=np.diag(np.float32([1] * 127 + [weight])))
        graphmill("batch", "jobs.json")
        assert "starts again" in (tmp_path / "report.json").read_text()
        assert graphmill.run("converted/model.mlpackage", {"x": np.ones((1, 128), "f")})["y"][0, -1] == weight


@pytest.mark.parametrize("flags", [{"calibrate": "sample.npz"}, {"verify": True, "data": ["sample.npz"]}])
def test_a_job_runs_again_when_its_data_changes(batch, flags):
    batch.write({"model": "models/a.json", "precision": "float16"} | flags)
    runs = []
    for value in (1, None, 0):
        if value is not None:
            np.savez(batch.folder / "sample.npz", np.full((1, 2), value, np.float32))
        runs.append(batch.converted())
    assert runs == [["a.mil"], [], ["a.mil"]]
    (batch.folder / "sample.npz").unlink()
    assert "sample.npz" in batch.graphmill("batch", batch.path, "--dry-run", status=2).stderr


@pytest.mark.parametrize(
    ("job", "flags"),
    [
        ({"out": "manifest.json"}, []),
        ({"report": "manifest.json"}, []),
        ({"out": "labels.txt"}, []),
        ({"report": "converted/a.mlpackage/report.json"}, []),
        ({}, ["--junit", "labels.txt"]),
        ({}, ["--markdown", "converted/b.mil"]),
        ({}, ["--junit", "same", "--markdown", "same"]),
    ],
)
def test_nothing_is_written_over_the_files_of_the_batch(batch, job, flags):
    (batch.folder / "labels.txt").write_text("odd\n")
    batch.write({"model": "models/a.json", "to": "program", "labels": "labels.txt"}, {"model": "models/b.json"} | job)
    assert "clashes" in batch.graphmill("batch", batch.path, *flags, status=2, cwd=batch.folder).stderr
    assert not (batch.folder / "converted").exists()
