#!/usr/bin/env bash
# Installs real servers, SDKs and harnesses, starts the servers on loopback, runs the ignored tests, and stops them.
# Arguments go to the test runner. TEST_SHARED is the folder with outside data and generators.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
source scripts/tools.sh

# shellcheck source=scripts/servers.sh
source scripts/servers.sh

export TEST_SHARED=${TEST_SHARED:-$PWD/../shared}
skipped=()
if [ ! -d "$TEST_SHARED" ]; then
  echo "$TEST_SHARED is missing, so the tests on outside data are skipped" >&2
  skipped=(--skip outside_data)
fi

install_sdks
TEST_NODE=$(command -v node)
export TEST_NODE TEST_SDK_PROGRAMS=$TOOLS/sdk
export TEST_PYTHON_SENTRY_2=$TOOLS/sentry-2/bin/python TEST_PYTHON_SENTRY_3=$TOOLS/python/bin/python
install_harnesses
install_profilers
export CGO_ENABLED=0 CMAKE_PREFIX_PATH=$TOOLS/conda
install_faketime
TEST_LIBFAKETIME=$TOOLS/debian/usr/lib/$(uname -m)-linux-gnu/faketime/libfaketime.so.1
export TEST_LIBFAKETIME
start_influxdb
start_s3
start_clickhouse
start_clickhouse_cluster

run_tests() { cargo test --workspace --all-features --locked -- --ignored "${skipped[@]}" "$@"; }
if [ $# -gt 0 ]; then
  run_tests "$@"
else
  # Tests that take real measurements get a core each. The others often wait for a server, so they share.
  # Some wait for minutes, or for their turn at one ClickHouse, so they run beside the rest.
  measuring=(live_profilers:: measure_harnesses:: sdks::)
  waiting=(faults::slow_clients fleet::a_real_sdk on_clickhouse)
  run_tests --test-threads=2 "${waiting[@]}" &
  waiter=$!
  run_tests --test-threads=$((2 * $(nproc))) "${measuring[@]/#/--skip=}" "${waiting[@]/#/--skip=}"
  wait "$waiter"
  run_tests "${measuring[@]}"
fi
