# Copy to .github/workflows/charts.yml.
name: Charts

on: pull_request

permissions:
  contents: read

jobs:
  chartcheck:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: chartcheck/chartcheck@main
        with:
          charts: charts
          since: origin/${{ github.base_ref }}
          upgrade: true
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
