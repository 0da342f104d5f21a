#!/usr/bin/env bash
# Drives the dashboard in Debian's Chromium. Arguments go to Node's test runner, and TEST_PERFTRAIL names a
# binary that is already built. With TEST_CRAWL_ALL set, the crawler opens every run, function and profile.
# TEST_FILES names other files of browser/ to run.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
source scripts/tools.sh
# shellcheck source=scripts/servers.sh
source scripts/servers.sh

install_browser
start_s3
start_clickhouse
[ -n "${TEST_PERFTRAIL:-}" ] || cargo build --locked
# shellcheck disable=SC2086 # The files are a pattern.
TEST_PERFTRAIL=${TEST_PERFTRAIL:-$PWD/target/debug/perftrail} TEST_CHROMIUM=$TOOLS/browser/chromium \
  node --test --test-concurrency=2 "$@" "$TOOLS/browser/"${TEST_FILES:-*.test.js}
