name: CI
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/graphmill/ccache
            ~/.cache/graphmill/tidy
          key: build-${{ matrix.os }}-${{ github.sha }}
          restore-keys: build-${{ matrix.os }}-
      - run: ./dev test
      - run: ./dev lint
        if: runner.os == 'Linux'
      - run: ./dev sanitize
        if: runner.os == 'Linux'
      - run: ./dev package
      - uses: actions/upload-artifact@v4
        with:
          name: graphmill-${{ matrix.os }}
          path: build/graphmill-*.tar.gz
