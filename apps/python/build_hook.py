"""Builds the program with ./dev and puts it into the wheel, as bin/graphmill and lib/graphmill under the prefix."""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# manylinux takes libraries of these names from the system, whose versions are too old for ours.
SYSTEM_NAMES = ("libgcc_s.so.1", "libstdc++.so.6", "libz.so.1")
# It also takes a need for one of these symbol versions to be a need of the system, whichever library provides it.
SYSTEM_VERSIONS = re.compile(rb"(?<=\0)(?:GCC|GLIBCXX|CXXABI|ZLIB)_[\d.]+(?=\0)")


def replace_links(folder: Path) -> None:
    """A wheel holds no links, so each library keeps only the name that it is loaded by."""
    files = list(folder.iterdir())
    targets = {folder / file.readlink() for file in files if file.is_symlink()}
    contents = {file: file.read_bytes() for file in files if file not in targets}
    for file in files:
        file.unlink()
    for file, content in contents.items():
        file.write_bytes(content)


def rename_system_libraries(program: Path, libraries: Path) -> None:
    """Gives our copies, and their symbol versions, names of their own."""
    for file in (program, *libraries.iterdir()):
        file.write_bytes(SYSTEM_VERSIONS.sub(lambda version: version[0].lower(), file.read_bytes()))
    for name in SYSTEM_NAMES:
        own = (libraries / name).rename(libraries / name.replace(".so", "-graphmill.so"))
        subprocess.run(["patchelf", "--set-soname", own.name, own], check=True)
        subprocess.run(["patchelf", "--replace-needed", name, own.name, program, *libraries.iterdir()], check=True)


def platform_tag(binaries: list[Path]) -> str:
    if sys.platform == "darwin":
        return f"macosx_14_0_{platform.machine()}"  # ./dev builds for 13.3, and a tag has no minor version
    glibc = max(int(minor) for file in binaries for minor in re.findall(rb"GLIBC_2\.(\d+)", file.read_bytes()))
    return f"manylinux_2_{glibc}_{platform.machine()}"


class ProgramHook(BuildHookInterface):
    def dev(self, *words: object) -> None:
        # pip's isolation is for this script, and would hide packages from the installer of the compiler.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        subprocess.run([f"{self.root}/dev", *map(str, words)], env=environment, stdout=sys.stderr, check=True)

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        prefix = Path(self.root, "build/wheel-data")
        program, libraries = prefix / "bin/graphmill", prefix / "lib/graphmill"
        shutil.rmtree(prefix, ignore_errors=True)
        self.dev("build")
        self.dev(
            "exec", "cmake", "--install", f"{self.root}/build", "--prefix", prefix, "--component", "program", "--strip"
        )
        replace_links(libraries)
        if sys.platform == "linux":
            self.dev("exec", "strip", *libraries.glob("libstdc++*"), *libraries.glob("libgfortran*"))
            rename_system_libraries(program, libraries)
        build_data["shared_data"] = {str(part): part.name for part in prefix.iterdir()}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_tag([program, *libraries.iterdir()])}"
