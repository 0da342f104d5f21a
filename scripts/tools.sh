# shellcheck shell=bash
# Installs tools below target/tools, and nothing on the system. Source it from the repository's root.

TOOLS=$PWD/target/tools
PATH=$TOOLS/python/bin:$TOOLS/conda/bin:$TOOLS/debian/usr/bin:$PATH

# Unpacks Debian packages and the dependencies that the machine lacks; no daemon starts.
install_debian() {
  local marker="$TOOLS/debian/.has-$*" apt packages
  [ ! -e "$marker" ] || return 0
  mkdir -p "$TOOLS/apt/lists/partial" "$TOOLS/apt/downloads" "$TOOLS/debian"
  apt=(apt-get -qq -o "Dir::State::Lists=$TOOLS/apt/lists" -o "Dir::Cache=$TOOLS/apt" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  mapfile -t packages < <("${apt[@]}" --simulate --no-install-recommends --reinstall install "$@" | awk '/^Inst/ { print $2 }')
  (cd "$TOOLS/apt/downloads" && "${apt[@]}" download "${packages[@]}")
  for package in "$TOOLS"/apt/downloads/*.deb; do
    dpkg --extract "$package" "$TOOLS/debian"
    rm "$package"
  done
  touch "$marker"
}

# Programs from conda-forge; needs micromamba.
install_conda() {
  local marker="$TOOLS/conda/.has-$*" verb=install
  [ ! -e "$marker" ] || return 0
  [ -e "$TOOLS/conda/conda-meta" ] || verb=create
  micromamba "$verb" --quiet --yes --prefix "$TOOLS/conda" --channel conda-forge "$@" >/dev/null
  touch "$marker"
}

# The first argument names the virtual environment; the one called `python` is on the PATH.
install_python() {
  local environment=$TOOLS/$1
  shift
  [ -e "$environment" ] || python3 -m venv "$environment"
  "$environment/bin/pip" install --quiet --disable-pip-version-check "$@"
}

# The programs that real SDKs profile, beside the SDKs.
install_sdks() {
  install_python python sentry-sdk==3.1.0 pyroscope-io==1.4.0 brotli
  install_python sentry-2 sentry-sdk==2.78.0
  mkdir -p "$TOOLS/sdk"
  cp scripts/sdk/*.* "$TOOLS/sdk"
  npm install --prefix "$TOOLS/sdk" --silent --ignore-scripts --no-audit --no-fund
}

# What `measure` runs, apart from Cargo and a C++ compiler.
install_harnesses() {
  install_conda go benchmark cmake
  install_debian linux-perf
  install_python python pytest pytest-benchmark pytest-cov pytest-xdist
}

# The profilers of the manual's table, apart from those that come with a language.
install_profilers() {
  install_conda valgrind
  install_python python py-spy==0.4.4
}

install_faketime() { install_debian libfaketime; }
install_influxdb() { install_debian influxdb; }
install_s3() { install_conda seaweedfs; }
install_clickhouse() { install_python python chdb-core==26.11.1; }
install_clickhouse_cluster() { install_debian clickhouse-server libzookeeper-java; }

install_servers() {
  install_faketime
  install_influxdb
  install_s3
  install_clickhouse
  install_clickhouse_cluster
}

# Chromium with a launcher that finds its unpacked libraries and fonts, and the tests beside their packages.
install_browser() {
  install_debian chromium chromium-common fonts-inter fonts-dejavu-core
  command -v openssl >/dev/null || install_debian openssl
  mkdir -p "$TOOLS/browser"
  rm -f "$TOOLS"/browser/*.js
  cp browser/*.* "$TOOLS/browser"
  npm install --prefix "$TOOLS/browser" --silent --ignore-scripts --no-audit --no-fund
  local root=$TOOLS/debian libraries
  libraries=$root/usr/lib/$(uname -m)-linux-gnu
  echo "<fontconfig><dir>$root/usr/share/fonts</dir><cachedir>$TOOLS/browser/fonts</cachedir></fontconfig>" >"$TOOLS/browser/fonts.conf"
  cat >"$TOOLS/browser/chromium" <<END
#!/bin/sh
export LD_LIBRARY_PATH="$libraries:$libraries/pulseaudio:${libraries/\/usr\/lib\//\/lib\/}" FONTCONFIG_FILE="$TOOLS/browser/fonts.conf"
exec "$root/usr/lib/chromium/chromium" "\$@"
END
  chmod +x "$TOOLS/browser/chromium"
}
