name: gfxmatrix
description: Test on AMD GPU targets, with or without the GPUs, and report the support table.
inputs:
  command:
    description: '`run` or `check`. With `none`, gfxmatrix is only installed and put on the PATH.'
    default: run
  args:
    description: The command's arguments. Quotes group words, and nothing is expanded.
    default: ''
  install:
    description: >-
      `virtual` brings its own Triton. `run` uses the runner's Triton, PyTorch and ROCm, and
      replaces none of them. `reports` is enough for plan, fetch, report, diff and accept.
    default: ${{ runner.environment == 'self-hosted' && 'run' || 'virtual' }}
  rocm:
    description: Arguments for `gfxmatrix stack add`, such as `7.2`, to fetch ROCm's libraries first.
    default: ''
  out:
    description: The folder for the record and the reports.
    default: gfxmatrix-out
  artifact:
    description: The name under which that folder is uploaded.
    default: gfxmatrix-${{ github.job }}-${{ strategy.job-index }}
runs:
  using: composite
  steps:
    - name: Install gfxmatrix
      shell: bash
      env:
        INSTALL: ${{ inputs.install }}
        ARGS: ${{ inputs.args }}
        OUT: ${{ inputs.out }}
      id: install
      run: '"$GITHUB_ACTION_PATH/.github/install" "$INSTALL"'
    - name: Fetch ROCm
      if: inputs.rocm != ''
      shell: bash
      env:
        ROCM: ${{ inputs.rocm }}
        ARGS: ${{ inputs.args }}
        OUT: ${{ inputs.out }}
      run: '"$GITHUB_ACTION_PATH/.github/fetch-rocm"'
    # Also when ROCm could not be fetched, since many cases do not need it.
    - name: Run gfxmatrix
      if: ${{ !cancelled() && steps.install.outcome == 'success' && inputs.command != 'none' }}
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        ARGS: ${{ inputs.args }}
        OUT: ${{ inputs.out }}
      run: |
        xargs -r printf '%s\0' <<<"$ARGS" >"$RUNNER_TEMP/gfxmatrix-args"
        mapfile -d '' words <"$RUNNER_TEMP/gfxmatrix-args"
        exec gfxmatrix "$COMMAND" --out "$OUT" "${words[@]}"
    - name: Upload the record
      if: always() && inputs.command != 'none'
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
        overwrite: true
        if-no-files-found: error
    - name: Write the summary and the annotations
      if: always() && inputs.command != 'none'
      shell: bash
      env:
        OUT: ${{ inputs.out }}
      run: |
        cat "$OUT/summary.md" >>"$GITHUB_STEP_SUMMARY"
        cat "$OUT/annotations.txt"
