name: Night

# One whole night: plan, run, report and publish. docs/github-actions.md shows how to call it.
on:
  workflow_call:
    inputs:
      args:
        description: Arguments for `gfxmatrix plan`. Quotes group words, and nothing is expanded.
        type: string
        default: ''
      publish:
        description: Whether to put the site on GitHub Pages.
        type: boolean
        default: true

jobs:
  plan:
    # These jobs run on self-hosted machines, which a pull request must never reach.
    if: ${{ !startsWith(github.event_name, 'pull_request') }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions: { contents: read }
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with: { persist-credentials: false }
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: .gfxmatrix
          persist-credentials: false
      - uses: ./.gfxmatrix
        with: { command: none, install: reports }
      - id: plan
        env:
          ARGS: ${{ inputs.args }}
        run: |
          jobs=$(xargs gfxmatrix plan <<<"$ARGS")
          echo "jobs=$jobs" >>"$GITHUB_OUTPUT"

  run:
    name: ${{ matrix.name }}
    needs: plan
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.jobs) }}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 180
    permissions: { contents: read }
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with: { persist-credentials: false }
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: .gfxmatrix
          persist-credentials: false
      - uses: ./.gfxmatrix
        with:
          args: ${{ matrix.args }}
          install: ${{ matrix.install }}
          rocm: ${{ matrix.rocm }}
          # Every attempt is kept, so that a pass at the second try shows as flaky.
          artifact: gfxmatrix-job-${{ matrix.name }}-${{ github.run_attempt }}

  report:
    needs: [plan, run]
    if: always() && needs.plan.result == 'success'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      actions: read
      contents: read
    outputs:
      site: ${{ steps.site.outputs.artifact_id }}
      stamp: night-${{ github.run_id }}-${{ github.run_attempt }}.txt
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: .gfxmatrix
          persist-credentials: false
      - uses: ./.gfxmatrix
        with: { command: none, install: reports }
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { pattern: gfxmatrix-job-*, path: tonight }
      - name: Keep the records for later nights
        if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: gfxmatrix-records, path: tonight/**/*.jsonl, overwrite: true }
      - id: history
        name: Fetch the earlier nights
        if: always()
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: gfxmatrix fetch "$GITHUB_REPOSITORY" --out history
      - name: Merge the records
        if: always()
        env:
          JOBS: ${{ needs.plan.outputs.jobs }}
        run: |
          printenv JOBS >plan.json
          gfxmatrix report tonight --history history --plan plan.json --out site --exit-code
      - name: Write the summary and the annotations
        if: always()
        run: |
          cat site/summary.md >>"$GITHUB_STEP_SUMMARY"
          cat site/annotations.txt
          stamp=night-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT.txt
          echo "$stamp" >"site/$stamp"
      # A red night is published too. One without its history is not: it could hide a failure.
      - id: site
        if: always() && steps.history.outcome == 'success' && hashFiles('site/index.html')
        uses: actions/upload-pages-artifact@7b1f4a764d45c48632c6b24a0339c27f5614fb0b # v4
        with:
          name: site-${{ github.run_attempt }}
          path: site
          retention-days: 14

  # It has the caller's permissions, so a caller that does not publish need grant no writing.
  publish:
    needs: report
    if: >-
      always() && inputs.publish && needs.report.outputs.site
      && github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: .gfxmatrix
          persist-credentials: false
      - id: deploy
        env:
          GITHUB_TOKEN: ${{ github.token }}
          ARTIFACT: ${{ needs.report.outputs.site }}
          STAMP: ${{ needs.report.outputs.stamp }}
        run: .gfxmatrix/.github/publish "$ARTIFACT" "$STAMP"
