"""Runs clang-tidy on all cores, with the standard headers parsed once, and skips what it has found clean before."""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sources import ROOT, closure

BUILD = ROOT / "build-lint"
COMMON_HEADERS = """
    algorithm array chrono cmath filesystem functional map memory mutex numeric optional ranges set span string
    unordered_map unordered_set variant vector fmt/format.h fmt/ranges.h
""".split()  # noqa: SIM905


def compile_commands() -> dict[Path, list[str]]:
    subprocess.run(["cmake", "--preset", "lint", "--log-level=ERROR"], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["cmake", "--build", BUILD, "--target", "generated"], check=True, stdout=subprocess.DEVNULL)
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    return {Path(os.path.relpath(entry["file"], ROOT)): shlex.split(entry["command"]) for entry in entries}


def precompile(compiler: str) -> Path:
    """Only outside headers, so that a file that forgets to include one of ours is still caught."""
    header, result = BUILD / "common.h", BUILD / "common.pch"
    header.write_text("".join(f"#include <{name}>\n" for name in COMMON_HEADERS))
    flags = ["-std=c++20", "-DFMT_SHARED", "-fpch-instantiate-templates", "-xc++-header"]
    subprocess.run([compiler, "-c", *flags, header, "-o", result], check=True)
    return result


def stamp(unit: Path, command: list[str]) -> Path:
    """A file that exists if the unit was clean with these very sources, flags and checks."""
    digest = hashlib.sha256(f"{shutil.which('clang-tidy')} {command}".replace(str(ROOT), "").encode())
    for file in sorted(closure(unit) | {Path(".clang-tidy"), Path("tests/.clang-tidy")}):
        digest.update((ROOT / file).read_bytes())
    return Path(os.environ.get("GRAPHMILL_HOME", BUILD)) / "tidy" / digest.hexdigest()


def units_for(files: list[Path], units: list[Path]) -> list[Path]:
    """The units among the files, and one more for each header that those do not reach."""
    chosen = [file for file in files if file in units]
    reached = {file for unit in chosen for file in closure(unit)}
    for header in (file for file in files if file.suffix == ".h" and file not in reached):
        candidates = sorted(units, key=lambda unit: unit != header.with_suffix(".cpp"))
        chosen += [unit for unit in candidates if header in closure(unit)][:1]
    return sorted(set(chosen))


def tidy(files: list[Path]) -> bool:
    commands = compile_commands()
    stamps = {unit: stamp(unit, commands[unit]) for unit in units_for(files, list(commands))}
    due = [unit for unit in stamps if not stamps[unit].exists()]
    print(f"clang-tidy: {len(due)} of {len(stamps)} files have changed", flush=True)
    if not due:
        return True
    tools = Path(commands[due[0]][0]).parent.parent
    flags = ["-include-pch", str(precompile(commands[due[0]][0])), f"-isystem{tools}/include", "-O0", "-w"]

    def check(unit: Path) -> bool:
        command = ["clang-tidy", "--quiet", "-p", str(BUILD), *(f"--extra-arg={flag}" for flag in flags), str(unit)]
        done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if done.returncode != 0:
            print(done.stdout, flush=True)
            return False
        stamps[unit].parent.mkdir(parents=True, exist_ok=True)
        stamps[unit].touch()
        return True

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(check, due)))
