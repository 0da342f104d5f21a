#!/usr/bin/env bash
# Builds this platform's release archive and its checksum in target/archive, and prints the archive's path.
set -euo pipefail
cd "$(dirname "$0")/.."

name=perftrail-$(uname -s)-$(uname -m).tar.gz
staged=target/archive/perftrail
cargo build --profile dist --locked
rm -rf target/archive
mkdir -p "$staged/bin" "$staged/share/doc/perftrail"
cp target/dist/perftrail "$staged/bin"
"$staged/bin/perftrail" reference --output "$staged/share"
cp -R LICENSE README.md docs samples "$staged/share/doc/perftrail"

cd target/archive
tar -czf "$name" perftrail
shasum --algorithm 256 "$name" >"$name.sha256"
echo "$PWD/$name"
