#!/usr/bin/env python3
"""Gates the Go benchmarks of `suite/` with `measure`, while a background load comes and goes. Needs Go."""

import argparse
import json
import multiprocessing
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from measuring import ROOT, Targets, build

SOURCE = (ROOT / "benchmarks/suite/suite_test.go").read_text()
BUILD = "go test -trimpath -c -o bench suite_test.go"
RUN = ["./bench", "-test.benchtime=50x", "-test.cpu=1"]


def disturb(seed: int, seconds: float) -> None:
    """Computes and copies memory for up to three seconds, then rests as long, until its time ends."""
    generator, memory, end = random.Random(seed), bytearray(16 << 20), time.monotonic() + seconds
    while time.monotonic() < end:
        until = time.monotonic() + generator.uniform(0.1, 3)
        while time.monotonic() < until:
            sum(range(100_000))
            bytes(memory)
        time.sleep(generator.uniform(0.1, 3))


def timings(output: bytes) -> dict[str, Any]:
    return {row["name"]: row for row in json.loads(output)["results"] if row["unit"] == "sec/op"}


def gate(perftrail: Path, folder: Path, slowed: str, budget: str, counts: Counter[str]) -> None:
    def shell(script: str) -> bytes:
        return subprocess.run(script, shell=True, cwd=folder, check=True, capture_output=True).stdout

    for side, source in [("old", SOURCE), ("new", SOURCE.replace('slowed = ""', f'slowed = "{slowed}"'))]:
        (folder / "suite_test.go").write_text(source)
        shell(f"{BUILD} && {' '.join(RUN)} -test.bench=. -test.count=10 > {side}.txt")
    in_turn = timings(shell(f"'{perftrail}' compare old.txt new.txt --format json"))
    flagged = {name for name, row in in_turn.items() if row["p"] <= 0.05 and row["ratio"] > 1}

    started = time.monotonic()
    flags = ["--baseline=HEAD", f"--build={BUILD}", f"--budget={budget}", "--format=json"]
    command = [str(perftrail), "measure", *flags, "--", *RUN, "-test.bench={undecided}"]
    done = subprocess.run(command, cwd=folder, capture_output=True)
    if done.returncode > 1:
        sys.exit(done.stderr.decode())
    seconds, results = time.monotonic() - started, timings(done.stdout)
    regressed = {
        name: round(row["ratio"], 3) for name, row in results.items() if row["verdict"] == "regressed"
    }
    print(f"{slowed or 'unchanged'}: exit {done.returncode} after {seconds:.0f} s, {regressed}", flush=True)
    if slowed:
        counts["planted, caught by measure"] += done.returncode == 1 and slowed in regressed
        counts["planted, caught in turn"] += slowed in flagged
    else:
        counts["unchanged, failed by measure"] += done.returncode == 1
        counts["unchanged, failed in turn"] += bool(flagged)
        counts["unchanged timings with p <= 0.05 in turn"] += sum(
            row["p"] <= 0.05 for row in in_turn.values()
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gates", type=int, default=20, help="of each kind")
    parser.add_argument("--budget", default="30s")
    args = parser.parse_args()

    perftrail = build()
    targets = Targets()
    counts = Counter[str]()
    names = re.findall(r"func Benchmark(\w+)", SOURCE)
    for seed in range(2):
        multiprocessing.Process(target=disturb, args=(seed, 300 * args.gates), daemon=True).start()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "suite_test.go").write_text(SOURCE)
        (folder / ".gitignore").write_text("bench\n*.txt\n")
        commit = "git -c user.name=test -c user.email=test@localhost commit -qm Suite"
        subprocess.run(f"git init -q && git add . && {commit}", shell=True, cwd=folder, check=True)
        for number in range(args.gates):
            for slowed in ["", names[number % len(names)]]:
                gate(perftrail, folder, slowed, args.budget, counts)
    print(f"{len(names)} benchmarks, {args.gates} gates of each kind: {dict(counts)}")
    targets.at_most("unchanged gates that failed", counts["unchanged, failed by measure"], args.gates / 20)
    targets.at_least(
        "percent of slowdowns caught", 100 * counts["planted, caught by measure"] / args.gates, 90
    )
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
