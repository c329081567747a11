"""Runs a check on the translation units on all cores, and skips those that it has found clean before."""

import hashlib
import json
import os
import shlex
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from sources import ROOT, closure

BUILD = ROOT / "build-lint"
# Only outside headers, so that a file that forgets to include one of ours is still caught.
COMMON_HEADERS = """
    algorithm array chrono cmath filesystem functional map memory mutex numeric optional ranges set span string
    unordered_map unordered_set variant vector fmt/format.h fmt/ranges.h
""".split()  # noqa: SIM905

Command = list[str]


@cache
def compile_commands() -> dict[Path, Command]:
    subprocess.run(["cmake", "--preset", "lint", "--log-level=ERROR"], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["cmake", "--build", BUILD, "--target", "generated"], check=True, stdout=subprocess.DEVNULL)
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    return {Path(os.path.relpath(entry["file"], ROOT)): shlex.split(entry["command"]) for entry in entries}


def compiler() -> Path:
    return Path(next(iter(compile_commands().values()))[0])


def precompile(header: Path, flags: Command) -> None:
    header.write_text("".join(f"#include <{name}>\n" for name in COMMON_HEADERS))
    flags = [*flags, "-std=c++20", "-DFMT_SHARED", "-fpch-instantiate-templates", "-xc++-header"]
    subprocess.run([compiler(), "-c", *flags, header, "-o", header.with_suffix(".pch")], check=True)


def units_for(files: list[Path]) -> list[Path]:
    """The units among the files, and one more for each header that those do not reach."""
    units = list(compile_commands())
    chosen = [file for file in files if file in units]
    reached = {file for unit in chosen for file in closure(unit)}
    for header in (file for file in files if file.suffix == ".h" and file not in reached):
        candidates = sorted(units, key=lambda unit: unit != header.with_suffix(".cpp"))
        chosen += [unit for unit in candidates if header in closure(unit)][:1]
    return sorted(set(chosen))


def stamp(unit: Path, command: Command, settings: list[Path]) -> Path:
    """A file that exists if the unit was clean with these very sources, flags and settings."""
    digest = hashlib.sha256(f"{command} {compile_commands()[unit]}".replace(str(ROOT), "").encode())
    for file in sorted(closure(unit)) + settings:
        digest.update((ROOT / file).read_bytes())
    return Path(os.environ.get("GRAPHMILL_HOME", BUILD)) / "tidy" / digest.hexdigest()


def check_units(
    name: str, files: list[Path], command: Callable[[Path], Command], flags: Command, settings: list[Path]
) -> bool:
    """`command` checks one unit. It may include BUILD/name.pch, which holds the common headers under `flags`."""
    stamps = {unit: stamp(unit, command(unit), settings) for unit in units_for(files)}
    due = [unit for unit in stamps if not stamps[unit].exists()]
    print(f"{name}: {len(due)} of {len(stamps)} files have changed", flush=True)
    if due:
        precompile(BUILD / f"{name}.h", flags)

    def check(unit: Path) -> bool:
        done = subprocess.run(command(unit), cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if done.returncode != 0:
            print(done.stdout, flush=True)
            return False
        stamps[unit].parent.mkdir(parents=True, exist_ok=True)
        stamps[unit].touch()
        return True

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(check, due)))
