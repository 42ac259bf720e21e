name: Submissions

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  submissions:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the diff renders the base revision
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip

      - name: Lint
        run: scripts/lint

      - name: Test
        run: scripts/test

      - name: Render
        run: scripts/fp4sub render --all | xargs sha256sum > SHA256SUMS

      - name: Check
        run: scripts/fp4sub check --all

      - uses: actions/upload-artifact@v4
        with:
          name: submissions
          path: |
            SHA256SUMS
            out/*/*/submission.py
          if-no-files-found: error

      - name: Compare with the base revision
        if: ${{ !github.event.created && !github.event.forced }} # such pushes have none
        env:
          BASE: ${{ github.event.pull_request.base.sha || github.event.before }}
        run: scripts/fp4sub diff --all --against "$BASE" --markdown >> "$GITHUB_STEP_SUMMARY"
