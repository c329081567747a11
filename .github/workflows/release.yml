# Builds and tries a wheel and a tarball for each system, and attaches them to a draft release. It has not yet been run.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - run: mkdir dist && cp "$(./dev wheel | tail -n 1)" "$(./dev package | tail -n 1)" dist
      - if: runner.os == 'Linux'
        run: pipx run auditwheel show dist/*.whl | grep manylinux
      - name: Use the wheel without the build's libraries
        run: |
          mv ~/.cache/graphmill ~/.cache/hidden
          python -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install dist/*.whl
          cd "$RUNNER_TEMP"
          env -i venv/bin/graphmill convert venv/share/graphmill/examples/digits.onnx --verify
          env -i venv/bin/python -c "import graphmill; print(graphmill.inspect('digits.mlpackage'))"
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
