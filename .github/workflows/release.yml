name: Release
on:
  push:
    tags: ["v*"]

jobs:
  archive:
    strategy:
      matrix:
        # The oldest Linux images, since a binary needs the C library that it was built on or a later one.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup default 1.95
      - run: scripts/release.sh
      - name: The binary has the tag's version, and works
        run: |
          test "$(target/archive/perftrail/bin/perftrail --version)" = "perftrail ${GITHUB_REF_NAME#v}"
          target/archive/perftrail/bin/perftrail compare samples/baseline.txt samples/experiment.txt
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: target/archive/*.tar.gz*

  publish:
    needs: archive
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz*
        env:
          GH_TOKEN: ${{ github.token }}
