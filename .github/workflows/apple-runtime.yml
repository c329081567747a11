# Runs packages and neural networks in Apple's runtime, which nothing else here does. It has not yet been run.
name: Apple's runtime

on: workflow_dispatch

permissions:
  contents: read

jobs:
  write:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-file: tests/environment.yml
          environment-name: oracles
      - run: ./dev build
      - name: Convert the zoo and the pitfalls to both formats
        shell: bash -el {0}
        run: |
          python tests/tools/make_zoo.py build/zoo
          python tests/tools/make_pitfalls.py build/pitfalls
          python tests/tools/apple_runtime.py write packages build/zoo build/pitfalls
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: packages

  run:
    needs: write
    runs-on: macos-15
    strategy:
      fail-fast: false
      matrix:
        units: [CPU_ONLY, ALL]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: packages
          path: packages
      - run: pip install coremltools==9.0 onnx
      - run: python tests/tools/apple_runtime.py run packages --units ${{ matrix.units }}
      - name: Record where MLComputePlan would run each op
        if: ${{ !cancelled() }}
        run: python tests/tools/apple_runtime.py plan packages --units ${{ matrix.units }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: compute-plans-${{ matrix.units }}
          path: packages/*/*.plan.json
