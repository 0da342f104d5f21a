#!/usr/bin/env python3
"""Asks `explain` for the causes of real commits, and sets a plain difference of charged time beside it.

Each folder has a `cases.json` like that of `data/real-regressions` in TEST_SHARED, which is the default.
A case with a `clone` of its repository is also explained with `--diff`.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from measuring import ROOT, Targets, build

Function = dict[str, Any]
Case = dict[str, Any]


def plain_name(name: str) -> str:
    """Without the place that py-spy adds, and without closures and type arguments."""
    return re.sub(r" \(.*\)$|\.<locals>.*|\.func\d.*|\[.*\]", "", name)


def is_true_cause(function: Function, case: Case) -> bool:
    name = plain_name(function["name"])
    return any(
        name == cause["function"] or name.endswith(f".{cause['function']}") for cause in case["causes"]
    )


def functions(perftrail: Path, folder: Path, *arguments: str | Path) -> list[Function]:
    done = subprocess.run([perftrail, *arguments, "--format=json"], cwd=folder, capture_output=True)
    found: list[Function] = json.loads(done.stdout or "{}").get("functions", [])
    return found


def by_charged_time(perftrail: Path, old: Path, new: Path) -> list[Function]:
    """Ranks by how much each function's share of its profile grew."""
    growth: defaultdict[str, float] = defaultdict(float)
    for sign, file in [(-1, old), (1, new)]:
        rows = functions(perftrail, file.parent, "profile", "top", file)
        whole = sum(row["self"] for row in rows)
        for row in rows:
            growth[plain_name(row["name"])] += sign * row["charged"] * row["in_app"] / whole
    return [{"name": name, "is_cause": False} for name in sorted(growth, key=lambda name: -growth[name])]


def rankings(perftrail: Path, folder: Path, case: Case) -> dict[str, list[Function]]:
    old, new = folder / case["old"], folder / case["new"]
    flags: dict[str, list[str]] = {"profiles alone": []}
    if case["causes"]:
        flags["with --ratio"] = [f"--ratio={case['ratio']}"]
    if case["causes"] and "clone" in case:
        flags["with --diff"] = [f"--diff={case['old_commit']}..{case['new_commit']}"]
        flags["with both"] = flags["with --ratio"] + flags["with --diff"]
    clone = Path(case.get("clone", folder))
    ranked = {
        way: functions(perftrail, clone, "explain", "--profiles", old, new, *own)
        for way, own in flags.items()
    }
    return ranked | {"charged time": by_charged_time(perftrail, old, new)}


def main() -> int:
    shared = Path(os.environ.get("TEST_SHARED", ROOT.parent / "shared"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", default=[shared / "data/real-regressions"])
    args = parser.parse_args()

    perftrail = build()
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for folder in map(Path.resolve, args.folders):
        for case in json.loads((folder / "cases.json").read_text()):
            for way, ranked in rankings(perftrail, folder, case).items():
                is_true = [is_true_cause(function, case) for function in ranked]
                named = [
                    is_right
                    for function, is_right in zip(ranked, is_true, strict=True)
                    if function["is_cause"]
                ]
                if not case["causes"]:
                    counts[way].update({"unchanged pairs": 1, "false causes": int(bool(named))})
                    continue
                figures = {"first": any(is_true[:1]), "top three": any(is_true[:3])}
                figures |= {"named": bool(named) and all(named), "wrongly named": not all(named)}
                counts[way].update({"slowdowns": 1} | {name: int(value) for name, value in figures.items()})
                if way != "charged time" and not (figures["first"] and all(named)):
                    print(
                        f"{case['id']}, {way}: {[plain_name(it['name']) for it in ranked[:3]]}, named {named}"
                    )
    for way, own in counts.items():
        print(f"{way}: {dict(own)}")

    targets, alone = Targets(), counts["profiles alone"]
    targets.at_least("percent ranked first", 100 * alone["first"] / alone["slowdowns"], 85)
    targets.at_least("percent in the top three", 100 * alone["top three"] / alone["slowdowns"], 90)
    targets.at_most("wrong causes", alone["wrongly named"], 1)
    targets.at_most("unchanged pairs with a cause", alone["false causes"], 0)
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
