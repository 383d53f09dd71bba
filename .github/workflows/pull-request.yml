name: Pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with: { persist-credentials: false }
      # The stacks and the tests need more than the 14 GB that GitHub promises. This makes room.
      - run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      # As root, because it builds the Debian ROCm stacks. Those hide the Python in /usr.
      - run: sudo env GITHUB_ACTIONS=true "PATH=$(echo "$RUNNER_TOOL_CACHE"/Python/3.11.*/x64/bin):$PATH" bash .ci/run

  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with: { persist-credentials: false }
      - uses: ./
        with: { command: none, install: reports }
      - id: plan
        run: |
          jobs=$(gfxmatrix plan --virtual --matrix .github/pull-request.toml)
          echo "jobs=$jobs" >>"$GITHUB_OUTPUT"

  run:
    name: ${{ matrix.name }}
    needs: plan
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.jobs) }}
    # Not matrix.runner: the pull request's own matrix file must not choose the machine.
    runs-on: ubuntu-24.04
    container: ${{ matrix.container }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with: { persist-credentials: false }
      - uses: ./
        with:
          args: ${{ matrix.args }}
          artifact: gfxmatrix-job-${{ matrix.name }}

  report:
    needs: [plan, run]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with: { persist-credentials: false }
      - uses: ./
        with: { command: none, install: reports }
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { pattern: gfxmatrix-job-*, path: records }
      - name: Merge the records
        env:
          JOBS: ${{ needs.plan.outputs.jobs }}
        run: |
          printenv JOBS >plan.json
          gfxmatrix report records --plan plan.json --out site --exit-code
      - name: Write the summary
        if: ${{ !cancelled() }}
        run: cat site/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: gfxmatrix-report, path: site, overwrite: true }
