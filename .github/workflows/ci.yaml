name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        node: [20, 22, 24, 26]
    steps:
      - uses: actions/checkout@v7
        with:
          # The upgrade test builds an earlier release.
          fetch-depth: 0
      - uses: actions/setup-node@v7
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /home/runner/.local/bin/micromamba
      - name: Allow the user namespace that gives test pods DNS names
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
        env:
          # One job also runs the costlier tests.
          FULL_RUN: ${{ matrix.node == 24 && 'true' || '' }}
