#!/usr/bin/env python3
"""Measures `perftrail compare` on two large logs, beside benchstat if that is on the PATH."""

import argparse
import shutil
import sys
from pathlib import Path

from measuring import ROOT, Command, Targets, measure, release_binary


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="a folder with baseline.txt and experiment.txt")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()

    perftrail = release_binary()
    logs = [args.logs / "baseline.txt", args.logs / "experiment.txt"]
    commands: dict[str, Command] = {"perftrail": [perftrail, "compare", *logs, "--format", "csv"]}
    if shutil.which("benchstat"):
        commands["benchstat"] = ["benchstat", "-format", "csv", *logs]
    costs = measure(commands, args.rounds)
    samples = [ROOT / "samples/baseline.txt", ROOT / "samples/experiment.txt"]
    measure({"two small files": [perftrail, "compare", *samples]}, 51)

    targets = Targets()
    targets.at_most("peak MiB", costs["perftrail"].peak_mib, 85)
    if "benchstat" in costs:
        ratio = costs["benchstat"].cpu_seconds / costs["perftrail"].cpu_seconds
        targets.at_least("benchstat's CPU time over perftrail's", ratio, 3)
    else:
        print("benchstat is not on the PATH, so CPU time is not compared")
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
