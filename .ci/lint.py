"""lint.py [--format] [FILES...]: checks, or formats, the files and folders named, or the whole project."""

import re
import subprocess
import sys
from pathlib import Path

from macos import compiles_for_macos
from sources import ROOT, includes, is_cpp, is_python, source_files
from tidy import tidy

# From the bottom up. Folders on one level may not include one another.
LEVELS = [
    ["lib/support"],
    ["lib/tensor"],
    ["lib/ir"],
    ["lib/formats"],
    ["lib/ops"],
    ["lib/eval"],
    ["lib/rewrite"],
    ["lib/lower"],
    ["lib/import"],
    ["lib/pipeline"],
    ["lib/verify"],
    ["lib/convert"],
    ["lib/batch", "lib/inspect"],
    ["frontends", "passes", "backends"],
    ["lib/api"],
    ["apps"],
    ["tests", "examples"],
]

PLATFORM = Path("lib/support/platform")
# The operating system's headers. C's own are spelled <cstdio>, so a bare NAME.h is the system's unless it is listed.
SYSTEM_HEADER = re.compile(r"(?:sys|linux|mach|mach-o|net|netinet|arpa)/.+|\w+\.h|csignal")
LIBRARY_HEADERS = {"mimalloc.h", "png.h", "simdutf.h", "turbojpeg.h", "xxhash.h", "zlib.h"}


def layer_of(file: Path) -> tuple[int, str]:
    for level, folders in enumerate(LEVELS):
        for folder in folders:
            if file.is_relative_to(folder):
                return level, folder
    raise SystemExit(f"{file} is in none of the layers of .ci/lint.py")


def includes_point_down(files: list[Path]) -> bool:
    faults = [
        f"{file}: includes {header}, which is not in a lower layer"
        for file in files
        for header in includes(file)
        if layer_of(header) != layer_of(file) and layer_of(header)[0] >= layer_of(file)[0]
    ]
    sys.stdout.writelines(fault + "\n" for fault in faults)
    return not faults


def platform_is_confined(files: list[Path]) -> bool:
    faults = [
        f"{file}: includes <{header}>; call the operating system through {PLATFORM}"
        for file in files
        if not file.is_relative_to(PLATFORM) and file.parts[0] not in ("tests", "examples")
        for header in re.findall(r"^\s*#\s*include <(.+)>", (ROOT / file).read_text(), re.MULTILINE)
        if SYSTEM_HEADER.fullmatch(header) and header not in LIBRARY_HEADERS
    ]
    sys.stdout.writelines(fault + "\n" for fault in faults)
    return not faults


def run(command: str, files: list[Path]) -> bool:
    return not files or subprocess.run([*command.split(), *files], cwd=ROOT).returncode == 0


def main(words: list[str]) -> bool:
    files = source_files([word for word in words if word != "--format"])
    cpp, python = list(filter(is_cpp, files)), list(filter(is_python, files))
    if not files:
        raise SystemExit("no file of the project has that name")
    if "--format" in words:
        run("ruff check --quiet --fix-only", python)
        return run("ruff format --quiet", python) and run("clang-format -i", cpp)
    return all(
        [
            run("clang-format --dry-run --Werror", cpp),
            includes_point_down(cpp),
            platform_is_confined(cpp),
            run("ruff check --quiet", python),
            run("ruff format --quiet --check", python),
            run("mypy --no-error-summary", [file for file in python if not file.is_relative_to("tests")]),
            run("actionlint", [file for file in files if re.search(r"(workflows/.*|github.*)\.yml$", str(file))]),
            not cpp or compiles_for_macos(cpp),
            not cpp or tidy(cpp),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
