#!/usr/bin/env bash
# Drives the dashboard in Debian's Chromium. Arguments go to Node's test runner, and TEST_PERFTRAIL names a
# binary that is already built.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
source scripts/tools.sh

install_browser
[ -n "${TEST_PERFTRAIL:-}" ] || cargo build --locked
TEST_PERFTRAIL=${TEST_PERFTRAIL:-$PWD/target/debug/perftrail} TEST_CHROMIUM=$TOOLS/browser/chromium \
  node --test --test-concurrency=1 "$@" "$TOOLS"/browser/*.test.js
