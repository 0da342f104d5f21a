#!/usr/bin/env python3
"""Measures `report` on a store with many pull requests that have ended, and on one with ten times as many."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import ROOT, Targets, build, run_once

BRANCHES = [50, 500]
BENCHMARKS = 5
DAY = 86_400


def record(perftrail: Path, data: Path, branch: str, commits: int) -> None:
    """A commit a day, long ago."""
    for commit in range(commits):
        log = "".join(f"BenchmarkOp{number} 1 {1000 + commit % 3} ns/op\n" for number in range(BENCHMARKS))
        time = 1_700_000_000 + commit * DAY
        flags = [
            f"--branch={branch}",
            f"--commit={branch}-{commit}",
            f"--commit-time={time}",
            f"--run-time={time}",
        ]
        command = [str(perftrail), "record", "-", f"--data={data}", "--repository=shop", *flags]
        subprocess.run(command, input=log.encode(), check=True, capture_output=True)


def main() -> int:
    perftrail, targets, costs = build(), Targets(), []
    with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
        data = Path(scratch, "data")
        record(perftrail, data, "main", 20)
        for first, end in zip([0, *BRANCHES], BRANCHES, strict=False):
            for number in range(first, end):
                record(perftrail, data, f"pr-{number}", 1 + number % 8)
            costs.append(run_once([perftrail, "report", f"--data={data}", f"--output={scratch}/site"]))
            print(f"report with {end} pull requests: {costs[-1]}")
        command = [str(perftrail), "changes", f"--data={data}", "--format=json"]
        changes = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["changes"]
    targets.at_most(
        "items of pull requests in the inbox", sum(each["branch"] != "main" for each in changes), 0
    )
    targets.scales("report", *costs)
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
