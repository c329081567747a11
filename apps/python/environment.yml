# What `./dev wheel` builds the wheel with. `pip install` takes the same from pyproject.toml.
name: graphmill-wheel
channels: [conda-forge]
dependencies:
  - python=3.12
  - hatchling
  - patchelf
  - pip
