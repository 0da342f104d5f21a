#!/usr/bin/env bash
# Puts perftrail on the PATH: the release that the Action is pinned to, or else a build of that revision.
set -euo pipefail
command -v perftrail >/dev/null && exit

folder=$RUNNER_TEMP/perftrail
archive=perftrail-$(uname -s)-$(uname -m).tar.gz
mkdir -p "$folder"
cd "$folder"
if curl --fail --silent --location --retry 3 --remote-name-all "$RELEASE_URL/$archive" "$RELEASE_URL/$archive.sha256"; then
  shasum --algorithm 256 --check --quiet "$archive.sha256"
  tar --extract --gzip --strip-components 1 --file "$archive"
else
  echo "::notice::There is no $archive for this revision, so perftrail is built. Pin the Action to a release to skip that."
  cargo install --locked --root "$folder" --path "$GITHUB_ACTION_PATH/crates/cli"
fi
echo "$folder/bin" >>"$GITHUB_PATH"
