# Measures both sides of each pull request on one machine, and so needs no history.
name: Benchmarks
on: pull_request

jobs:
  measure:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - run: gh release download v0.1.0 --repo OWNER/perftrail --pattern '*-Linux-x86_64.tar.gz' --output - | tar -xzC "$RUNNER_TEMP"
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
      - run: '"$RUNNER_TEMP/perftrail/bin/perftrail" measure --github-comment'
        env:
          GITHUB_TOKEN: ${{ github.token }}
