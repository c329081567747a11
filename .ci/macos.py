"""Compiles for arm64 macOS, with the system's and libc++'s headers that Zig ships and the libraries' from this machine.

It stops at LLVM's bitcode. Nothing is linked, since the libraries themselves are built for this machine.
"""

import os
import subprocess
from pathlib import Path

import ziglang

from sources import ROOT
from units import BUILD, Command, check_units, compile_commands, compiler

# What libc++'s own build would write into __config_site. With the annotations, what macOS 13 lacks is an error.
LIBCXX_SETTINGS = """
    ABI_VERSION=1 ABI_NAMESPACE=__1 HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE PSTL_BACKEND_SERIAL HAS_MUSL_LIBC=0
    HAS_FILESYSTEM HAS_LOCALIZATION HAS_MONOTONIC_CLOCK HAS_RANDOM_DEVICE HAS_TERMINAL HAS_THREADS HAS_UNICODE
    HAS_VENDOR_AVAILABILITY_ANNOTATIONS HAS_WIDE_CHARACTERS
""".split()  # noqa: SIM905
# Parsing these is half of the work. It is left to clang-tidy to catch a file that forgets to include one.
OWN_HEADERS = ["support/hash_map.h", "ops/algebra.h", "ops/define.h", "convert/registry.h"]


def target_flags() -> Command:
    zig = Path(ziglang.__file__).parent / "lib"
    resources = subprocess.check_output([compiler(), "-print-resource-dir"], text=True).strip()
    folders = [zig / "libcxx/include", zig / "libcxxabi/include", Path(resources, "include")]
    folders += [zig / "libc/include/any-macos-any", compiler().parent.parent / "include"]
    flags = ["--no-default-config", "--target=arm64-apple-macos13.3", "-nostdinc"]
    return [*flags, *(f"-isystem{folder}" for folder in folders), *(f"-D_LIBCPP_{name}" for name in LIBCXX_SETTINGS)]


def compiles_for_macos(files: list[Path]) -> bool:
    flags = target_flags()

    def command(unit: Path) -> Command:
        ending = ["-include-pch", f"{BUILD}/macOS.pch", "-O0", "-emit-llvm", "-Werror", "-o", os.devnull]
        return [*compile_commands()[unit], *flags, *ending]

    return check_units(
        "macOS", files, command, [*flags, f"-I{ROOT}/lib", *(f"-include{name}" for name in OWN_HEADERS)], []
    )
