"""The project's source files, and what they include."""

import re
import subprocess
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def source_files(names: list[str]) -> list[Path]:
    """The files at or under `names` that git does not ignore, relative to the root. No names means all."""
    paths = [str(Path(name).resolve()) for name in names]
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths]
    listed = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return sorted({Path(name) for name in listed if (ROOT / name).is_file()})


def is_cpp(file: Path) -> bool:
    return file.suffix in (".cpp", ".h")


def is_python(file: Path) -> bool:
    return file.suffix == ".py"


@cache
def includes(file: Path) -> list[Path]:
    """The project's own headers that a file names."""
    names = re.findall(r'^#include "(.+)"', (ROOT / file).read_text(), re.MULTILINE)
    folders = (file.parent, Path("lib"), Path(), Path("tests"))
    return [folder / name for name in names for folder in folders if (ROOT / folder / name).is_file()]


def closure(file: Path) -> set[Path]:
    """A file, and every header of the project that it reaches."""
    found, waiting = {file}, [file]
    while waiting:
        new = set(includes(waiting.pop())) - found
        found |= new
        waiting += new
    return found
