"""Core AI, Apple's format from its version 27 systems: by way of our PyTorch code, torch.export and coreai-torch."""

import importlib.util
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ._errors import ModelError, UsageError, VerificationError
from ._flags import SourceFlags, VerifyFlags, flag_for
from ._job import Job, only
from ._process import log, run_for_report, run_process
from ._reports import Report, Verification, parsed
from ._samples import Arrays, made_up, write_samples

_PASS_FLAGS = {"pipeline", "skip_pass", "pass_option", "check_passes", "dump_ir"}


def _work(*words: object) -> None:
    if importlib.util.find_spec("coreai_torch") is None:
        raise UsageError("Core AI needs Apple's packages; pip install 'graphmill[coreai]', on Python 3.11 or later")
    _, error = run_process([sys.executable, "-P", Path(__file__).with_name("_coreai_worker.py"), *words], quiet=True)
    if error:
        raise ModelError(
            f"Core AI: {error}\n  convert to an .mlpackage; or, if a flexible size is the cause, give dim="
        )


def _read_all(folder: Path) -> list[Arrays]:
    return [dict(np.load(file)) for file in sorted(folder.glob("*.npz"))]


def run_core_ai(model: Path, samples: Iterable[Arrays]) -> list[Arrays]:
    with tempfile.TemporaryDirectory(prefix="graphmill-") as folder:
        _work("run", model, write_samples(Path(folder, "inputs"), samples), folder)
        return _read_all(Path(folder))


def _write_code(job: Job) -> Report:
    flags = only(job.flags, SourceFlags) | {name: job.flags.get(name) for name in _PASS_FLAGS}
    flags |= {"to": "pytorch", "o": job.folder / "code", "keep_parameters": False}
    report = run_for_report(Report, "convert", [job.source.path], flags)
    if report.functions[0].states:
        raise ModelError("a model with states cannot be written as Core AI yet; convert it to an .mlpackage")
    (job.folder / "function.json").write_text(json.dumps(report.json["functions"][0]))
    return report


def _samples(job: Job, code: Report) -> list[Arrays]:
    """The user's, or else made-up ones at the sizes of the trace and at twice those."""
    names = [port.name for port in code.inputs]
    if data := job.flags.get("data"):
        paths = map(Path, data if isinstance(data, list | tuple) else [data])
        files = [file for path in paths for file in (sorted(path.rglob("*.npz")) if path.is_dir() else [path])]
        found = [dict(np.load(file)) for file in files if file.suffix == ".npz"]
        if not found or not all(set(names) <= set(arrays) for arrays in found):
            raise UsageError(f"data for Core AI is arrays or .npz files, each with the inputs {', '.join(names)}")
        return [{name: arrays[name] for name in names} for arrays in found]
    traced = json.loads((job.folder / "sizes.json").read_text())
    limits, generator = code.functions[0].dims, np.random.default_rng(job.flags.get("seed", 0))
    doubles = all(
        "sizes" not in limits[name] and 2 * size <= (limits[name]["max"] or 2 * size) for name, size in traced.items()
    )
    all_sizes = [traced, {name: size * (1 + doubles) for name, size in traced.items()}]
    return [{port.name: made_up(port, sizes.__getitem__, generator) for port in code.inputs} for sizes in all_sizes]


def _compare(job: Job, code: Report, model: Path) -> Verification:
    """The program compares its run of the source with what Apple's runtime gave."""
    samples = _samples(job, code)
    both = (results | inputs for inputs, results in zip(samples, run_core_ai(model, samples)))
    flags = {name: job.flags.get(name) for name in ("gate", "rtol", "atol")}
    facts: dict[str, Any] = {"subject": f"{model.name} in Apple's Core AI runtime", "reference": "the source"}
    try:
        found = job.compare_source(write_samples(job.folder / "core_ai", both), **flags)
    except VerificationError as error:
        assert isinstance(error.report, Verification)
        faults = [f"the source's {output.name!r} {output.fault}" for output in error.report.outputs if output.fault]
        differs = VerificationError(
            "\n  ".join(["Apple's Core AI runtime gives other results than the source", *faults])
        )
        differs.report = replace(error.report, **facts)
        raise differs from None
    if found.reference != "the expected outputs":
        raise ModelError("the model's results are random, so Core AI's cannot be compared with them")
    text = f"ran {facts['subject']} against the source\n" + found.text.split("\n", 2)[2]
    return replace(found, **facts, text=text, json=found.json | facts)


def verify_core_ai(job: Job, model: Path) -> Verification:
    code = _write_code(job)
    _work("sizes", job.folder)
    return _compare(job, code, model)


def _check_replaceable(output: Path, force: bool) -> None:
    if output.is_symlink() or (output.exists() and not force and not any(output.glob("*.mlirb"))):
        raise UsageError(f"{output} is no Core AI model; choose another output, or give force=True to replace it")


def convert_to_core_ai(job: Job, output: Path) -> Report:
    started = time.monotonic()
    for keyword in job.flags.keys() - VerifyFlags.__optional_keys__ - _PASS_FLAGS - {"verify", "force"}:
        raise UsageError(f"{flag_for(keyword)} does not apply to Core AI; leave it out, or convert to an .mlpackage")
    _check_replaceable(output, job.flags.get("force", False))
    if output.resolve() in job.source.path.resolve().parents:
        raise UsageError(f"{output} holds the source; choose another output")
    log.warning("Apple's packages for Core AI are still betas, and their format may change")
    code = _write_code(job)
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".graphmill-", dir=output.parent) as stage:
        staged = Path(stage, output.name)
        _work("export", job.folder, staged)
        verification = _compare(job, code, staged) if job.flags.get("verify") else None
        if verification is None:  # Apple's converter writes some models that its runtime cannot run
            run_core_ai(staged, _samples(job, code))
        if output.exists():
            output.rename(f"{stage}/old")
        shutil.move(staged, output)

    size = sum(file.stat().st_size for file in output.rglob("*") if file.is_file())
    facts = {"to": "coreai", "output_bytes": size, "seconds": time.monotonic() - started}
    fields = code.json | facts | {"output": str(output), "verification": verification and verification.json}
    if report := job.flags.get("report"):
        Path(report).write_text(json.dumps(fields, indent=2))
    text = f"wrote {output} (Core AI, {tqdm.format_sizeof(size, 'B')})" + (f"\n{verification}" if verification else "")
    return replace(parsed(Report, fields, text), verification=verification)
