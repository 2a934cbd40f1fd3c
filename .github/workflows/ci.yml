name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true
jobs:
  check:
    runs-on: ubuntu-latest
    # .ci/run installs Debian packages, as root.
    container: python:3.11-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: astral-sh/setup-uv@v10.3.0
      - uses: mamba-org/setup-micromamba@v3
      - run: bash .ci/run
  other-machines:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: astral-sh/setup-uv@v10.3.0
        with:
          python-version: "3.13"
      - run: uv sync --locked
      - name: Run the demo, in the machine's own encoding
        run: uv run epochal run demo -o "${{ runner.temp }}/demo.zarr"
      - name: Test, skipping what needs a server or a browser
        run: uv run pytest -m "not long" --ignore tests/workflows/test_schedules.py
        env:
          PYTHONUTF8: "1" # the tests' own files and pipes are UTF-8
