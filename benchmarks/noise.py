#!/usr/bin/env python3
"""Scores the inbox and `check` on consecutive runs of unchanged code, in which every change is false.

The runs are the Go logs in a folder, in the order of their names. --collect first fills that folder from this
machine, with benchmarks of Go's standard library; use the machine for other work meanwhile.
"""

import argparse
import gzip
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from measuring import ROOT, Targets, build

RUNS_TO_COLLECT = 140
PAUSE_SECONDS = 10
SUITE = {
    "encoding/json": "NumberIsValid|UnmarshalString|UnmarshalFloat64|UnmarshalInt64|Issue10335|Unmapped",
    "encoding/pem": "Encode|Decode",
    "hash/adler32": "Adler32KB",
    "log": "Itoa|Println|PrintlnNoFlags",
    "math": "Exp|Log|Pow10Pos|Sin|Gamma|Erf",
    "net/netip": "StdParseIP/v4|IPv4|IPv6|PrefixString|AddrMarshalText/v6",
    "net/textproto": "CanonicalMIMEHeaderKey|Uncommon",
    "unicode/utf16": "DecodeValidASCII|DecodeRune|EncodeValidASCII|EncodeRune",
}
FIRST_CHECKED = 20
PLANTED_RATIO = 1.3
PLANTED_PER_HISTORY = 6
# A planted step needs some history on both of its sides.
POINTS_BEFORE_A_STEP, POINTS_AFTER_A_STEP = 15, 10
RESULT = re.compile(r"(Benchmark(\S+)\s+\d+\s+)([\d.]+) ns/op")

Benchmark = tuple[str, str]


def collect(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        commands = []
        for number, (package, names) in enumerate(SUITE.items()):
            binary = Path(scratch, str(number))
            subprocess.run(["go", "test", "-c", "-o", binary, package], check=True)
            pattern = "|".join(f"^Benchmark{name.replace('/', '$/^')}$" for name in names.split("|"))
            flags = ["run=^$", "count=6", "benchtime=12ms", "cpu=1", "benchmem"]
            commands.append([str(binary), f"-test.bench={pattern}", *(f"-test.{flag}" for flag in flags)])
        for run in range(RUNS_TO_COLLECT):
            log = b"".join(subprocess.run(each, check=True, capture_output=True).stdout for each in commands)
            (folder / f"{run:03}.txt").write_bytes(log)
            time.sleep(PAUSE_SECONDS)


def read_runs(folder: Path) -> list[str]:
    return [
        (gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()).decode()
        for file in sorted(folder.glob("*.txt*"))
    ]


def slowed(log: str, ratios: dict[Benchmark, float]) -> tuple[str, list[Benchmark]]:
    """The log with some benchmarks' times multiplied, and all of its benchmarks."""
    lines, benchmarks, package = [], [], ""
    for line in log.splitlines():
        package = line.removeprefix("pkg: ") if line.startswith("pkg: ") else package
        if result := RESULT.match(line):
            benchmark = (package, result[2])
            benchmarks.append(benchmark)
            line = f"{result[1]}{float(result[3]) * ratios.get(benchmark, 1)} ns/op{line[result.end() :]}"
        lines.append(line)
    return "\n".join(lines), list(dict.fromkeys(benchmarks))


class Store:
    """A history in which run N is the commit `N`."""

    def __init__(self, perftrail: Path, folder: Path) -> None:
        self.perftrail, self.folder = perftrail, folder

    def run(self, *arguments: str, log: str = "") -> subprocess.CompletedProcess[str]:
        command = [str(self.perftrail), *arguments, f"--data={self.folder}", "--format=json"]
        done = subprocess.run(command, input=log, capture_output=True, text=True, cwd=self.folder.parent)
        if done.returncode == 2:
            sys.exit(done.stderr)
        return done

    def record(self, run: int, log: str, *flags: str) -> None:
        commit = [f"--commit={run}", f"--commit-time={1_700_000_000 + run * 3600}"]
        self.run("record", "-", "--repository=go", "--branch=main", *commit, *flags, log=log)

    def check(self, baseline: int, log: str) -> int:
        flags = ["--repository=go", "--base-branch=main", f"--baseline-commit={baseline}"]
        return self.run("check", "-", *flags, log=log).returncode

    def open_changes(self) -> list[dict[str, Any]]:
        return list(json.loads(self.run("changes").stdout)["changes"])


def score_unchanged(store: Store, runs: list[str], dice: random.Random, targets: Targets) -> None:
    """Checks each run against those before it, and then records it."""
    _, benchmarks = slowed(runs[0], {})
    opened, exits, doubled_exits, was_calm = {}, [], {}, []
    for run, log in enumerate(runs):
        if run >= FIRST_CHECKED:
            exits.append(store.check(run - 1, log))
            doubled_exits[run] = store.check(run - 1, slowed(log, {dice.choice(benchmarks): 2})[0])
        store.record(run, log)
        history = json.loads(store.run("history", benchmarks[0][1]).stdout)
        was_calm.append(not history["series"][0]["points"][run].get("disturbed"))
        for change in store.open_changes():
            if change["id"] not in opened:
                opened[change["id"]] = change
                place = f"{change['previous_commit']}..{change['commit']}"
                print(f"run {run} opened a false {change['kind']} in {place}: {len(change['series'])} series")

    calm = [code for run, code in doubled_exits.items() if was_calm[run]]
    others = [code for run, code in doubled_exits.items() if not was_calm[run]]
    print(f"{was_calm.count(False)} of {len(runs)} runs were marked as disturbed when they were recorded")
    print(f"check: {exits.count(0)} passed, {exits.count(1)} failed, {exits.count(3)} were not judged")
    print(f"a doubling in a calm run: {calm.count(1)} failed, {calm.count(0)} passed, of {len(calm)}")
    print(f"in a disturbed one: {others.count(1)} failed, {others.count(0)} passed, of {len(others)}")
    targets.at_most("changes ever opened, per 100 commits", 100 * len(opened) / len(runs), 2)
    targets.at_most("checks that failed, %", 100 * exits.count(1) / len(exits), 25)
    targets.at_least("checks that passed, %", 100 * exits.count(0) / len(exits), 33.4)
    targets.at_least("doublings in calm runs that failed, %", 100 * calm.count(1) / len(calm), 95)


def score_planted(
    perftrail: Path, scratch: Path, runs: list[str], histories: int, dice: random.Random, targets: Targets
) -> None:
    """Gives each benchmark a step at a commit of its own, a few to a history."""
    _, benchmarks = slowed(runs[0], {})
    dice.shuffle(benchmarks)
    del benchmarks[histories * PLANTED_PER_HISTORY :]
    widths = []
    for first in range(0, len(benchmarks), PLANTED_PER_HISTORY):
        planted = {
            benchmark: dice.randint(POINTS_BEFORE_A_STEP, len(runs) - POINTS_AFTER_A_STEP)
            for benchmark in benchmarks[first : first + PLANTED_PER_HISTORY]
        }
        store = Store(perftrail, scratch / f"planted-{first}")
        for run, log in enumerate(runs):
            ratios = {benchmark: PLANTED_RATIO for benchmark, commit in planted.items() if run >= commit}
            store.record(run, slowed(log, ratios)[0], "--backfill")
        regressions = [change for change in store.open_changes() if change["kind"] == "regression"]
        for benchmark, commit in planted.items():
            ranges = [
                range(int(change["previous_commit"]) + 1, int(change["commit"]) + 1)
                for change in regressions
                for series in change["series"]
                if (series["pkg"], series["name"], series["verdict"]) == (*benchmark, "regressed")
            ]
            if holding := [commits for commits in ranges if commit in commits]:
                widths.append(len(holding[0]))
            else:
                print(f"missed {benchmark[1]} at {commit}; the inbox has it in {ranges}")
    print(f"planted steps: {len(widths)} of {len(benchmarks)} found, {widths.count(1)} at the very commit")
    print(f"commits in a range: median {statistics.median(widths or [0])}, most {max(widths, default=0)}")
    targets.at_least("planted steps found within their range, %", 100 * len(widths) / len(benchmarks), 85)


def main() -> int:
    shared = Path(os.environ.get("TEST_SHARED", ROOT.parent / "shared"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=shared / "data/noise/runs")
    parser.add_argument("--collect", action="store_true")
    parser.add_argument("--seed", type=int, default=1, help="chooses the steps and the doubled benchmarks")
    parser.add_argument("--histories", type=int, default=100, help="at most this many get planted steps")
    args = parser.parse_args()
    if args.collect:
        collect(args.folder)

    perftrail, runs, targets = build().resolve(), read_runs(args.folder), Targets()
    with tempfile.TemporaryDirectory() as scratch:
        score_unchanged(Store(perftrail, Path(scratch, "data")), runs, random.Random(args.seed), targets)
        score_planted(perftrail, Path(scratch), runs, args.histories, random.Random(args.seed), targets)
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
