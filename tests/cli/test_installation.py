import os
import subprocess
import sys

import pytest

from harness import BUILD, EXAMPLES


def call(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has since been moved."""
    folder = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_the_program_runs_on_its_own(prefix, tmp_path):
    model = prefix / "share/graphmill/examples/digits.onnx"
    call(prefix / "bin/graphmill", "convert", model, "--verify", cwd=tmp_path, env={})
    assert (tmp_path / "digits.mlpackage/Manifest.json").exists()
    if sys.platform == "linux":
        lines = call("ldd", prefix / "bin/graphmill", env={"PATH": os.defpath}).stdout.splitlines()
        loaded = [line.split("=> ")[1] for line in lines if "=> " in line]
        assert all(path.startswith((str(prefix), "/lib", "/usr/lib")) for path in loaded), loaded
    libraries = ("libonnx", "libprotobuf", "libopenblas", "libabseil", "mimalloc", "reproc", "reproc-cpp", "simdutf")
    for name in (*libraries, "cli11", "spdlog", "unordered_dense"):
        assert len(list((prefix / "share/graphmill/licences" / name).iterdir())) > 1


def test_a_project_of_ones_own_finds_the_library(prefix, tmp_path):
    call("cmake", "-S", EXAMPLES / "library", "-B", tmp_path, "-G", "Ninja", f"-Dgraphmill_ROOT={prefix}")
    call("cmake", "--build", tmp_path)
    call(tmp_path / "census", cwd=tmp_path)
    assert (tmp_path / "model.census").read_text() == "add 1\nsilu 1\n"
    assert (tmp_path / "model.mlpackage/Manifest.json").exists()
