"""Runs clang-tidy, with the standard headers parsed once."""

from pathlib import Path

from units import BUILD, Command, check_units, compiler


def tidy(files: list[Path]) -> bool:
    tools = compiler().parent.parent
    flags = ["-include-pch", f"{BUILD}/clang-tidy.pch", f"-isystem{tools}/include", "-O0", "-w"]

    def command(unit: Path) -> Command:
        return ["clang-tidy", "--quiet", "-p", str(BUILD), *(f"--extra-arg={flag}" for flag in flags), str(unit)]

    return check_units("clang-tidy", files, command, [], [Path(".clang-tidy"), Path("tests/.clang-tidy")])
