# Copy to .github/workflows/plan.yml, and require the check "plan".
name: Plan

on: pull_request

permissions:
  contents: read
  pull-requests: write

# A later push must not be overtaken by the comment of an earlier one.
concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: chartcheck/chartcheck@main
        with:
          command: plan
          since: origin/${{ github.base_ref }}
          args: --rollback --report markdown=${{ runner.temp }}/plan.md

      # A fork's token cannot comment. Its job summary has the same report.
      - name: Keep one comment up to date
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          report=$RUNNER_TEMP/plan.md
          [ -s "$report" ] || echo '## chartcheck: UNCHECKED, see the log of the job' >"$report"
          id=$(gh api --paginate "$ISSUES/$NUMBER/comments" \
            --jq '.[] | select(.user.type == "Bot" and (.body | startswith("## chartcheck: "))) | .id' | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$ISSUES/comments/$id" --field "body=@$report"
          else
            gh api --silent "$ISSUES/$NUMBER/comments" --field "body=@$report"
          fi
