# Converts models.json on four runners. Copy it to .github/workflows/, and set the repository variable GRAPHMILL_TARBALL
# to the address of a tarball from `./dev package`.
name: Convert models
on: push

jobs:
  convert:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true
      - name: Install graphmill
        env:
          TARBALL: ${{ vars.GRAPHMILL_TARBALL }}
        run: |
          curl -fsSL "$TARBALL" | tar -xz -C "$RUNNER_TEMP" --strip-components=1
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - name: Restore earlier results, so that unchanged models are skipped
        uses: actions/cache@v4
        with:
          path: converted
          key: converted-${{ matrix.shard }}-${{ github.sha }}
          restore-keys: converted-${{ matrix.shard }}-
      - run: graphmill batch models.json --shard ${{ matrix.shard }}/4 --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: converted-${{ matrix.shard }}
          path: converted
