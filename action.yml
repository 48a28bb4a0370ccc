name: chartcheck
description: Install Helm charts on a throwaway API server, and annotate the lines that would fail.
branding:
  icon: check-circle
  color: blue

inputs:
  command:
    description: ci for a repository of charts, or plan for the releases or the paths in chartcheck.yaml.
    default: ci
  charts:
    description: For ci, folders to search for charts, one a line. The default is ct.yaml's, else the working directory.
  since:
    description: Check only what has changed since the merge base with this ref. Needs a checkout with fetch-depth 0.
  upgrade:
    description: For ci, also upgrade each chart from its form at the merge base (true or false). Needs since, or a ct.yaml.
    default: "false"
  shard:
    description: For ci, run only part I of N, written I/N.
  jobs:
    description: How many checks run at once.
  args:
    description: More arguments for the command, split at white space. Quotes have no meaning.
  working-directory:
    description: The folder to run in.
    default: .
  archive:
    description: The path of an archive from make dist, to use instead of building chartcheck.
  binary:
    description: The path of a chartcheck program, to use instead of building it. chartcheck-policy goes beside it.

outputs:
  binary:
    description: The path of the chartcheck program that ran.
    value: ${{ steps.locate.outputs.binary }}

runs:
  using: composite
  steps:
    - id: locate
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/hack/action.sh" locate
      env:
        INPUT_ARCHIVE: ${{ inputs.archive }}
        INPUT_BINARY: ${{ inputs.binary }}

    - id: cache
      if: steps.locate.outputs.cache-key != ''
      uses: actions/cache/restore@v4
      with:
        key: ${{ steps.locate.outputs.cache-key }}
        path: ${{ steps.locate.outputs.programs }}

    - if: steps.locate.outputs.cache-key != '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/setup-go@v6
      with:
        go-version: ${{ steps.locate.outputs.go-version }}
        cache: false

    - if: steps.locate.outputs.cache-key != '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/hack/action.sh" build
      env:
        CHARTCHECK: ${{ steps.locate.outputs.binary }}

    # Saved before the check, because a job that fails saves no cache at its end.
    - if: steps.locate.outputs.cache-key != '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        key: ${{ steps.locate.outputs.cache-key }}
        path: ${{ steps.locate.outputs.programs }}

    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/hack/action.sh" check
      working-directory: ${{ inputs.working-directory }}
      env:
        CHARTCHECK: ${{ steps.locate.outputs.binary }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_CHARTS: ${{ inputs.charts }}
        INPUT_SINCE: ${{ inputs.since }}
        INPUT_UPGRADE: ${{ inputs.upgrade }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_JOBS: ${{ inputs.jobs }}
        INPUT_ARGS: ${{ inputs.args }}
