#!/usr/bin/env python3
"""Measures the detector beside ruptures, and a large history. Needs `pip install numpy ruptures`."""

import json
import math
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy  # type: ignore[import-not-found, unused-ignore]
import ruptures  # type: ignore[import-untyped, import-not-found, unused-ignore]
from measuring import ROOT, Command, Cost, Targets, build, generate, measure, run_once
from serving import serve

BENCHMARKS = 10_000
UNITS = ["ns/op", "B/op", "allocs/op"]
RUNS = 365


def detector(perftrail: Path, corpus: Path, targets: Targets) -> None:
    corpus.write_bytes(generate("make_histories.py", "--count=1000"))
    series = [json.loads(line)["values"] for line in corpus.read_text().splitlines()]
    command: Command = [perftrail, "detect", corpus, "--format=json"]
    cost = measure({"detect": command}, 5)["detect"]
    own = cost.cpu_seconds
    started = time.process_time()
    for values in series:
        logs = numpy.log(values)
        standardised = (logs - logs.mean()) / (logs.std() or 1)
        ruptures.KernelCPD("rbf", min_size=3).fit(standardised).predict(pen=0.8 * math.log(len(values)))
    peer = time.process_time() - started
    print(f"series a CPU second: perftrail {len(series) / own:,.0f}, ruptures {len(series) / peer:,.0f}")
    targets.at_least("ruptures' CPU time over perftrail's", peer / own, 10)
    corpus.write_bytes(corpus.read_bytes() * 10)
    targets.scales("detect", cost, run_once(command))


def log(run: int, samples: int) -> str:
    """Every unit is noisy, so no series is skipped. Each 30th run slows another 100 benchmarks for good."""
    generator, lines = numpy.random.default_rng(run), []
    levels = 10_000 * generator.lognormal(0, 0.02, (BENCHMARKS, 1, len(UNITS)))
    levels[: run // 30 * 100] *= 1.2
    for number, rows in enumerate((levels * generator.lognormal(0, 0.005, (1, samples, 1))).tolist()):
        if number % 100 == 0:
            lines.append(f"pkg: example.com/shop/pkg{number // 100}")
        lines += [
            f"BenchmarkOp{number}-8 1 {a:.0f} {UNITS[0]} {b:.0f} {UNITS[1]} {c:.0f} {UNITS[2]}"
            for a, b, c in rows
        ]
    return "\n".join(lines)


def fill_history(perftrail: Path, scratch: Path) -> Cost:
    """Into `scratch/data`. Returns the slowest of the last three saves."""

    def record(run: int, samples: int) -> Command:
        (scratch / "log").write_text(log(run, samples))
        commit = [f"--commit=c{run}", f"--commit-time={1_700_000_000 + run * 86400}"]
        return [
            perftrail,
            "record",
            scratch / "log",
            f"--data={scratch / 'data'}",
            "--repository=shop",
            "--branch=main",
            *commit,
        ]

    for run in range(RUNS - 3):
        run_once([*record(run, 1), "--backfill"])
    subprocess.run([perftrail, "changes", f"--data={scratch / 'data'}"], check=True, capture_output=True)
    saves = [run_once(record(run, 10)) for run in range(RUNS - 3, RUNS)]
    return max(saves, key=lambda cost: cost.wall_seconds)


def history(perftrail: Path, scratch: Path, targets: Targets) -> None:
    slowest = fill_history(perftrail, scratch)
    print(f"slowest of three saves: {slowest}")
    targets.at_most("saving a run and updating the inbox, s", slowest.wall_seconds, 5)
    print(f"index: {(scratch / 'data/index.sqlite').stat().st_size / 2**20:,.0f} MiB")
    with serve(perftrail, scratch / "data") as server:
        sizes = [len(change["series"]) for change in server.get("changes")[0]["changes"]]
        print(
            f"inbox: {sum(size >= 290 for size in sizes)} of 12 planted changes, {len(sizes)} entries in all"
        )
        targets.at_most("the inbox, ms", server.median_milliseconds("changes"), 100)
        name = f"Op{random.randrange(BENCHMARKS)}"
        targets.at_most(
            "a history in three units, ms", server.median_milliseconds(f"history?name={name}"), 20
        )


def main() -> int:
    perftrail = build()
    targets = Targets()
    with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
        detector(perftrail, Path(scratch, "corpus"), targets)
        history(perftrail, Path(scratch), targets)
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
