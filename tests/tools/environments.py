"""Which Python runs a generator. It imports nothing large, since a benchmark's memory includes its parent's."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def tensorflow_python() -> Path:
    """TensorFlow only writes cases, in an environment of its own. It is installed on first use, where ./dev puts it."""
    file = ROOT / "tests/environment-tensorflow.yml"
    caches = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    checksum = subprocess.run(["cksum", file], capture_output=True, text=True, check=True).stdout.split()[0]
    prefix = Path(os.environ.get("GRAPHMILL_HOME", caches / "graphmill"), f"env-{checksum}")
    if not (prefix / ".complete").exists():
        subprocess.run([ROOT / "cmake/create-environment", file, prefix], stdout=sys.stderr, check=True)
    return prefix / "bin/python"


def python_for(suite: str) -> Path:
    return tensorflow_python() if suite.startswith("tf_") else Path(sys.executable)
