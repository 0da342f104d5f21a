# shellcheck shell=bash
# Installs tools below target/tools, and nothing on the system. Source it from the repository's root.

TOOLS=$PWD/target/tools
PATH=$TOOLS/python/bin:$TOOLS/debian/usr/bin:$PATH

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
