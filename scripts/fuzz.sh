#!/usr/bin/env bash
# Fuzzes each family of formats for SECONDS (default 300), starting from the captures.
# Needs cargo-fuzz, a nightly toolchain and `pip install brotli`. Findings are left in target/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-300} work=target/fuzz

# Without a sanitizer, since the crates forbid unsafe code; overflow checks are on.
cargo +nightly fuzz build --sanitizer none --codegen-units 16 --target-dir "$work/build"

# The target, a name, and its first inputs.
seed() {
  local corpus=$work/$1-$2 file
  shift 2
  mkdir -p "$corpus"
  for file; do
    case $file in
    *expected.json) ;;
    *.gz) gzip -dc "$file" ;;
    *.br) python3 -c 'import brotli, sys; sys.stdout.buffer.write(brotli.decompress(sys.stdin.buffer.read()))' <"$file" ;;
    *) cat "$file" ;;
    esac >"$corpus/${file//\//-}"
  done
  find "$corpus" -type f -size +130k -delete
}
profiles=testdata/profiles
seed results go testdata/go/*/experiment.*
seed results text testdata/harnesses/*/experiment.{txt,xml} testdata/{mishaps,faults/*}/*.txt testdata/mishaps/*.xml
seed results json testdata/harnesses/*/experiment.json* testdata/mishaps/*.json* fuzz/seeds/results/*.js*
seed results table testdata/harnesses/*/experiment.csv fuzz/seeds/results/*.csv
seed profiles pprof "$profiles"/p*/*.gz testdata/profilers/pprof-labels/* testdata/faults/profiles/{same*.gz,go/*-1.pb.gz}
seed profiles sentry "$profiles"/sentry/*/*.envelope* fuzz/seeds/profiles/*
seed profiles others "$profiles"/{text,v8}/* testdata/faults/profiles/*.{cpuprofile,folded,json,txt}
profilers=testdata/profilers
seed profiles otlp "$profiles"/otlp/*
seed profiles jfr "$profilers"/jfr/*
seed profiles cprofile "$profilers"/cprofile/*
seed profiles callgrind "$profilers"/callgrind/* testdata/faults/profiles/cachegrind*
seed profiles trace "$profilers"/trace-*/*
seed profiles firefox "$profilers"/firefox*/*
seed texts all fuzz/seeds/texts/*

# shellcheck disable=SC2016
find "$work" -mindepth 1 -maxdepth 1 -type d -name '*-*' -print0 | xargs -0 -P "$(nproc)" -n 1 sh -c '
  name=$(basename "$2")
  "$0"/build/*/release/"${name%-*}" "$2" -max_total_time="$1" -timeout=10 -artifact_prefix="$2." 2>"$2.log"
  status=$?
  echo "$name: $(tail -n 1 "$2.log")"
  exit $status' "$work" "$seconds"
