"""./dev in a toy project, with a stand-in for micromamba that installs nothing."""

import os
import pty
import shutil
import subprocess
import sys

import pytest

from harness import ROOT

FILES = {
    "environment.yml": "build",
    "tests/environment.yml": "tests",
    "tests/environment-tensorflow.yml": "tensorflow",
    "apps/python/environment.yml": "wheel",
    "tools/micromamba": """#!/bin/sh
        case "$*" in *--quiet*) ;; *) echo "Linking a package" ;; esac
        while [ "$1" != --prefix ]; do shift; done
        mkdir -p "$2/bin"
    """,
    "main.sh": '#!/bin/sh\necho "$@"',
    "CMakePresets.json": """{"version": 6,
        "configurePresets": [{"name": "release", "generator": "Ninja", "binaryDir": "build"}]}""",
    "CMakeLists.txt": f"""cmake_minimum_required(VERSION 3.25)
        project(toy NONE)
        file(GLOB source CONFIGURE_DEPENDS main.sh)
        add_custom_command(OUTPUT stamp DEPENDS ${{source}} COMMENT "Compiling the toy"
          COMMAND sh -n ${{source}} COMMAND mkdir -p bin COMMAND cp ${{source}} bin/graphmill COMMAND touch stamp)
        add_custom_target(graphmill ALL DEPENDS stamp)
        enable_testing()
        add_test(python "{sys.executable}" -m pytest -q -rfEs ../test_toy.py)
        add_test(catch printf "a.cpp:3: SKIPPED:\\\\nexplicitly with message:\\\\n  no moon\\\\n\\\\nthe rest")
    """,
    "test_toy.py": "import pytest\ndef test_skips(): pytest.skip('no sun')\ndef test_passes(): pass\n",
}


@pytest.fixture
def dev(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    shutil.copy(ROOT / "dev", tmp_path)
    shutil.copytree(ROOT / "cmake", tmp_path / "cmake")
    settings = {"GRAPHMILL_HOME": str(tmp_path / "home"), "GRAPHMILL_PRESET": "release", "TERM": "xterm"}
    environment = os.environ | settings | {"PATH": f"{tmp_path / 'tools'}{os.pathsep}{os.environ['PATH']}"}

    def call(*words, fails=False, stderr=subprocess.PIPE):
        done = subprocess.run(
            [tmp_path / "dev", *words], env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True, timeout=300
        )
        assert (done.returncode != 0) == fails, done.stderr
        return done

    return call


def test_help_installs_nothing(dev, tmp_path):
    assert dev().stdout == dev("--help").stdout
    assert "score [--to BACKEND...]" in dev().stdout
    assert 'no command "tset"' in dev("tset", fails=True).stderr
    assert not (tmp_path / "home").exists()


def test_run_logs_its_progress_only_when_there_is_work(dev):
    first, second = dev("run", "hello"), dev("run", "hello")
    assert "Linking a package" in first.stderr
    assert "Compiling the toy\n" in first.stderr
    assert (first.stdout, second.stdout, second.stderr) == ("hello\n", "hello\n", "")


def test_on_a_terminal_the_steps_share_a_line(dev):
    screen, terminal = pty.openpty()
    assert dev("run", "hello", stderr=terminal).stdout == "hello\n"
    os.write(terminal, b"END")
    shown = b""
    while not shown.endswith(b"END"):
        shown += os.read(screen, 4096)
    assert shown.endswith(b"Compiling the toy\r\033[KEND")


def test_a_failed_build_shows_why_and_runs_nothing(dev, tmp_path):
    dev("build")
    (tmp_path / "main.sh").write_text("if")
    done = dev("run", "hello", fails=True)
    assert "FAILED" in done.stderr
    assert done.stdout == ""


def test_skips_show_with_their_reasons_before_the_summary(dev):
    before, after = dev("test").stdout.split("100% tests passed")
    assert "no sun" in before and "no moon" in before
    assert "the rest" not in before
    assert after.splitlines()[-1].startswith("Total Test time")


def test_a_failed_test_fails_the_command(dev, tmp_path):
    with (tmp_path / "test_toy.py").open("a") as file:
        file.write("def test_fails(): assert False\n")
    assert "50% tests passed" in dev("test", fails=True).stdout
