#!/usr/bin/env bash
# Installs real servers and SDKs, starts the servers on loopback, runs the ignored tests, and stops them.
# Arguments go to the test runner. TEST_SHARED is the folder with outside data and generators.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
source scripts/tools.sh

scratch=$(mktemp -d)
servers=()
stop() {
  for server in "${servers[@]}"; do
    kill "$server" || true
    wait "$server" || true
  done
  rm -rf "$scratch"
}
trap stop EXIT

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

start_influxdb() {
  install_debian influxdb
  local address
  address=127.0.0.1:$(free_port)
  cat >"$scratch/influxdb.conf" <<END
reporting-enabled = false
bind-address = "127.0.0.1:$(free_port)"
[meta]
dir = "$scratch/influxdb/meta"
[data]
dir = "$scratch/influxdb/data"
wal-dir = "$scratch/influxdb/wal"
[http]
bind-address = "$address"
auth-enabled = true
END
  influxd run -config "$scratch/influxdb.conf" >"$scratch/influxdb.log" 2>&1 &
  servers+=($!)
  export TEST_INFLUX_URL=http://$address TEST_INFLUX_TOKEN=tester:loopback-only
  if ! curl --silent --fail --retry 30 --retry-connrefused --retry-delay 1 --output /dev/null "$TEST_INFLUX_URL/query" \
    --data-urlencode "q=CREATE USER tester WITH PASSWORD 'loopback-only' WITH ALL PRIVILEGES"; then
    cat "$scratch/influxdb.log" >&2
    return 1
  fi
}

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
start_influxdb
cargo test --workspace --locked -- --ignored "${skipped[@]}" "$@"
