#!/usr/bin/env python3
"""Measures every page on 30,000 series of 365 runs and 5 million function rows."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from history import RUNS, fill_history
from measuring import ROOT, Targets, build
from profiles import transaction_profiles
from serving import serve

BENCHMARK = "name=Op77-8&pkg=example.com/shop/pkg0"
PAGES = [
    "inbox",
    "change?id=1",
    f"compare?run={RUNS}",
    f"compare?run={RUNS}&q=op12&sort=name",
    f"compare?baseline=c{RUNS - 2}&experiment=c{RUNS - 1}",
    f"compare?baseline=c{RUNS - 2}&experiment=c{RUNS - 1}&sort=change&page=100",
    f"samples?run={RUNS}&{BENCHMARK}&unit=sec/op",
    f"log?run={RUNS}&q=Op9999",
    "benchmarks",
    "benchmarks?q=op99&unit=B/op",
    f"benchmark?{BENCHMARK}",
    "runs",
    "functions",
    "functions?since=24h&sort=p95",
    "function?function=function_0",
    "function?function=function_0&transaction=GET+/page/1",
    "profile",
    "setup",
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for the store, which is filled only once")
    args = parser.parse_args()

    perftrail = build()
    targets = Targets()
    with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
        folder = args.keep or Path(scratch)
        if not (folder / "data").exists():
            folder.mkdir(exist_ok=True)
            fill_history(perftrail, folder)
            with serve(perftrail, folder / "data") as server:
                server.send_envelopes(transaction_profiles(50_000), 16, "identity")
        with serve(perftrail, folder / "data") as server:
            for page in PAGES:
                (body, first), *later = [server.fetch(f"/projects/1/{page}") for _ in range(12)]
                usual = statistics.median(milliseconds for _, milliseconds in later)
                targets.at_most(f"{page}, ms", usual, 150)
                targets.at_most(f"{page}, KB", len(body) / 1000, 300)
                print(f"       its first view: {first:.0f} ms")
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
