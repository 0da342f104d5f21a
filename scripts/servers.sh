# shellcheck shell=bash
# Starts real servers on loopback, exports where they are, and stops them on exit. Source it after tools.sh.

scratch=$(mktemp -d)
servers=()
stop() {
  for server in "${servers[@]}"; do
    kill -KILL "$server" || true
    wait "$server" 2>/dev/null || true
  done
  rm -rf "$scratch"
}
trap stop EXIT

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

start_influxdb() {
  install_influxdb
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

# Retries a request until its server is up.
await() {
  curl --silent --show-error --fail --retry 90 --retry-all-errors --retry-delay 1 --output /dev/null "$@" 2>"$scratch/await.log" ||
    { tail "$scratch"/*.log >&2 && return 1; }
}

start_s3() {
  install_s3
  local flag ports=()
  for flag in master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc s3.port.grpc; do
    ports+=("-$flag=$(free_port)")
  done
  TEST_S3_URL=http://127.0.0.1:$(free_port)
  export TEST_S3_URL
  mkdir "$scratch/s3"
  echo '{"identities":[{"name":"tester","credentials":[{"accessKey":"tester","secretKey":"loopback-only"}],"actions":["Admin"]}]}' >"$scratch/s3.json"
  weed server -dir="$scratch/s3" -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=32 \
    "${ports[@]}" -s3 -s3.port="${TEST_S3_URL##*:}" -s3.port.iceberg=0 -s3.config="$scratch/s3.json" >"$scratch/s3.log" 2>&1 &
  servers+=($!)
  local signed=(--request PUT --aws-sigv4 aws:amz:us-east-1:s3 --user tester:loopback-only --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD')
  await "${signed[@]}" "$TEST_S3_URL/archives"
  await "${signed[@]}" --data ready "$TEST_S3_URL/archives/ready"
}

# ClickHouse's current engine. Tests that stop it start their own.
start_clickhouse() {
  install_clickhouse
  local port
  port=$(free_port)
  python scripts/clickhouse_front.py "$scratch/chdb" --port "$port" >"$scratch/chdb.log" 2>&1 &
  servers+=($!)
  export TEST_CLICKHOUSE_URL=http://tester@127.0.0.1:$port
  await "http://127.0.0.1:$port/reads"
}

# Two shards of ClickHouse 18.16 with ZooKeeper; the first has a second replica.
start_clickhouse_cluster() {
  install_clickhouse_cluster
  local root=$TOOLS/debian host='<host>127.0.0.1</host>' keeper classes='' jar node tcp=() http=() shards=(1 2 1)
  keeper=$(free_port)
  printf 'tickTime=2000\ndataDir=%s\nclientPort=%s\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\nforceSync=no\n' \
    "$scratch/keeper" "$keeper" >"$scratch/zoo.cfg"
  for jar in zookeeper zookeeper-jute metrics-core snappy-java slf4j-api; do
    classes+=$root/usr/share/java/$jar.jar:/usr/share/java/$jar.jar:
  done
  java -cp "$classes" org.apache.zookeeper.server.ZooKeeperServerMain "$scratch/zoo.cfg" >"$scratch/keeper.log" 2>&1 &
  servers+=($!)
  for node in 0 1 2; do
    tcp+=("$(free_port)") http+=("http://127.0.0.1:$(free_port)")
  done
  for node in 0 1 2; do
    cat >"$scratch/node$node.xml" <<END
<yandex>
  <logger><console>1</console><level>warning</level></logger>
  <listen_host>127.0.0.1</listen_host><http_port>${http[node]##*:}</http_port><tcp_port>${tcp[node]}</tcp_port>
  <interserver_http_host>127.0.0.1</interserver_http_host><interserver_http_port>$(free_port)</interserver_http_port>
  <path>$scratch/node$node/</path><mark_cache_size>268435456</mark_cache_size><users_config>node$node.xml</users_config>
  <profiles><default/></profiles><quotas><default/></quotas>
  <users><default><password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota></default></users>
  <zookeeper><node>$host<port>$keeper</port></node></zookeeper>
  <distributed_ddl><path>/clickhouse/ddl</path></distributed_ddl>
  <macros><shard>${shards[node]}</shard><replica>$node</replica></macros>
  <remote_servers><fleet>
    <shard>
      <internal_replication>true</internal_replication>
      <replica>$host<port>${tcp[0]}</port></replica><replica>$host<port>${tcp[2]}</port></replica>
    </shard>
    <shard><internal_replication>true</internal_replication><replica>$host<port>${tcp[1]}</port></replica></shard>
  </fleet></remote_servers>
</yandex>
END
    LD_LIBRARY_PATH=$root/usr/lib/$(uname -m)-linux-gnu:$root/usr/lib:$root/lib/$(uname -m)-linux-gnu \
      "$root/usr/sbin/clickhouse-server" --config-file="$scratch/node$node.xml" >"$scratch/node$node.log" 2>&1 &
    servers+=($!)
  done
  for node in 0 1 2; do
    await --data "SELECT count() FROM system.zookeeper WHERE path = '/clickhouse'" "${http[node]}"
  done
  export TEST_CLICKHOUSE_NODES=${http[*]}
}
