name: Papers and long tests
on:
  schedule:
    - cron: "41 2 * * 0,3" # twice a week, since GitHub drops a cache after seven idle days
  workflow_dispatch:
permissions:
  contents: read
concurrency: scheduled
jobs:
  papers:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: astral-sh/setup-uv@v10.3.0
      - uses: actions/cache/restore@v6
        with:
          path: results
          key: papers-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: papers-
      - name: Regenerate
        timeout-minutes: 240
        run: uv run --locked epochal regenerate --paper all -o results
      - name: Check that the stored runs still replay
        timeout-minutes: 90
        run: uv run --locked epochal regenerate --paper all -o results --check
      - uses: actions/cache/save@v6
        if: always()
        with:
          path: results
          key: papers-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: papers
          path: |
            results
            !results/**/*.zarr/**
  long-tests:
    runs-on: ubuntu-latest
    # .ci/install-arm takes its Python from Debian, as root.
    container: python:3.11-bookworm
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # a test installs from this clone, which uv cannot do from a shallow one
      # The clone belongs to the runner's user, and git refuses it to the container's root.
      - run: git config --global --add safe.directory '*'
      - uses: astral-sh/setup-uv@v10.3.0
      - run: .ci/install-arm >>"$GITHUB_PATH"
      - run: uv run --locked pytest -m long
