#!/usr/bin/env bash
# Builds this platform's release archive and its checksum in target/dist, and prints the archive's path.
set -euo pipefail
cd "$(dirname "$0")/.."

name=perftrail-$(uname -s)-$(uname -m).tar.gz
staged=target/dist/perftrail
cargo build --release --locked
rm -rf target/dist
mkdir -p "$staged/bin" "$staged/share/doc/perftrail"
cp target/release/perftrail "$staged/bin"
"$staged/bin/perftrail" reference --output "$staged/share"
cp -R LICENSE README.md docs samples "$staged/share/doc/perftrail"

cd target/dist
tar -czf "$name" perftrail
shasum --algorithm 256 "$name" >"$name.sha256"
echo "$PWD/$name"
