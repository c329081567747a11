"""The wheel, in a fresh venv and with an empty environment."""

import subprocess
import sys
from pathlib import Path

import numpy
import pytest
import tqdm

from harness import ROOT


def output_of(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel():
    return Path(output_of(ROOT / "dev", "wheel").splitlines()[-1])


@pytest.mark.skipif(sys.platform != "linux", reason="auditwheel is for Linux")
def test_one_small_wheel_serves_all_pythons(wheel):
    _, _, python, abi, platform = wheel.stem.split("-")
    assert (python, abi) == ("py3", "none") and platform.startswith("manylinux") and wheel.stat().st_size < 30e6
    assert f'platform tag: "{platform}"' in " ".join(
        output_of(sys.executable, "-m", "auditwheel", "show", wheel).split()
    )


def test_it_installs_the_command_and_the_package(wheel, tmp_path):
    venv = tmp_path / "venv"
    output_of(sys.executable, "-m", "venv", venv)
    output_of(venv / "bin/pip", "install", "--no-index", "--no-deps", wheel)
    for package in (Path(module.__file__).parent for module in (numpy, tqdm)):  # so that nothing is downloaded
        (next(venv.glob("lib/python*/site-packages")) / package.name).symlink_to(package)

    empty, model = {"cwd": tmp_path, "env": {}}, venv / "share/graphmill/examples/digits.onnx"
    assert "same" in output_of(venv / "bin/graphmill", "convert", model, "--verify", **empty)
    script = "import graphmill; print(graphmill.convert('digits.mlpackage', 'digits.onnx', verify=True).to)"
    assert output_of(venv / "bin/python", "-c", script, **empty) == "onnx\n"
    if sys.platform == "linux":
        libraries = output_of("/usr/bin/ldd", venv / "bin/graphmill", venv / "lib/graphmill/libopenblas.so", env={})
        loaded = [line.split("=> ")[1] for line in libraries.splitlines() if "=> " in line]
        assert all(path.startswith((str(venv), "/lib", "/usr/lib")) for path in loaded), loaded
