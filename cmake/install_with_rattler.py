"""install_with_rattler.py FILE PREFIX: what `conda env create` does, for a machine with only Python."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import rattler
import yaml


async def create(file: Path, prefix: Path) -> None:
    environment = yaml.safe_load(file.read_text())
    dependencies = environment["dependencies"]
    conda_specs = [entry for entry in dependencies if isinstance(entry, str)]
    pip_specs = [spec for entry in dependencies if isinstance(entry, dict) for spec in entry["pip"]]

    system = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env())
    records = await rattler.solve(environment["channels"], conda_specs, virtual_packages=system)
    print(f"Installing {len(records)} packages", flush=True)
    await rattler.install(records, target_prefix=prefix, execute_link_scripts=True)
    if pip_specs:
        subprocess.run([prefix / "bin/python", "-m", "pip", "install", *pip_specs], check=True)


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), Path(sys.argv[2]).absolute()))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
