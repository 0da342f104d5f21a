#!/usr/bin/env python3
"""Plants regressions in the programs of `planted/`, and asks `explain --profiles` for their cause.

Needs Go, Node and `pip install py-spy`.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measuring import ROOT, Command, Targets, build

PROGRAMS = ROOT / "benchmarks/planted"
PLANTS = {
    "leaf": ["checksum", "tokenize"],
    "library call": ["render", "rank"],
    "more calls": ["quote", "invoice", "audit"],
    "recursion": ["walk", "paths"],
    "allocation": ["build_index", "copy_cart"],
}
SLOWDOWNS = [0.12, 0.2, 0.35, 0.6, 0.9]
UNCHANGED_PAIRS = 7

# The command that writes a profile to a file, and how many seconds it runs.
Language = tuple[Callable[[Path], Command], float]


def languages(scratch: Path) -> dict[str, Language]:
    subprocess.run(["go", "build", "-o", scratch / "shop", PROGRAMS / "shop.go"], check=True)
    spy = ["py-spy", "record", "--rate=500", "--nonblocking", "--format=speedscope"]
    node = ["node", "--cpu-prof", f"--cpu-prof-dir={scratch}"]
    return {
        "Go": (lambda file: [scratch / "shop", file], 8),
        "Python": (lambda file: [*spy, "-o", file, "--", sys.executable, PROGRAMS / "shop.py"], 2),
        "Node": (lambda file: [*node, f"--cpu-prof-name={file.name}", PROGRAMS / "shop.js"], 2),
    }


def profile(language: Language, file: Path, plant: str, factor: float, alternate: bool = False) -> float:
    """Returns the slowdown, if `alternate`."""
    settings = {"PLANT": plant, "FACTOR": str(factor), "ALTERNATE": "yes" * alternate}
    settings["SECONDS"] = str(1 if alternate else language[1])
    done = subprocess.run(language[0](file), env=os.environ | settings, capture_output=True, text=True)
    ratio = re.search(r"ratio (\S+)", done.stdout)
    if not ratio:
        sys.exit(done.stdout + done.stderr)
    return float(ratio[1]) - 1


def calibrate(language: Language, file: Path, plant: str, wanted: float) -> tuple[float, float]:
    """A factor and its slowdown, measured within one process because the machine's speed drifts."""
    extra = wanted * 10
    for _ in range(60):
        slowdown = profile(language, file, plant, 1 + extra, alternate=True)
        if abs(slowdown / wanted - 1) <= 0.25 and 0.1 <= slowdown <= 1:
            return 1 + extra, slowdown
        extra *= min(3, max(0.5, wanted / max(slowdown, 0.01)))
    sys.exit(f"no factor slows {plant} by {wanted:.0%}")


def capture(scratch: Path) -> list[dict[str, Any]]:
    """Each pair has a baseline of its own."""
    pairs: list[dict[str, Any]] = []
    slowdowns = itertools.cycle(SLOWDOWNS)
    for name, language in languages(scratch).items():
        planted = [(kind, plant) for kind, plants in PLANTS.items() for plant in plants]
        for kind, plant in planted + [("unchanged", "")] * UNCHANGED_PAIRS:
            old, new = (scratch / f"{len(pairs)}-{side}" for side in ["old", "new"])
            factor, slowdown = calibrate(language, new, plant, next(slowdowns)) if plant else (1, 0)
            profile(language, old, "", 1)
            profile(language, new, plant, factor)
            pairs.append({"language": name, "kind": kind, "plant": plant, "slowdown": slowdown})
    return pairs


def judge(perftrail: Path, scratch: Path, pairs: list[dict[str, Any]], targets: Targets) -> None:
    def functions(*arguments: str | Path) -> Any:
        output = subprocess.run([perftrail, *arguments, "--format=json"], check=True, capture_output=True)
        return json.loads(output.stdout)["functions"]

    counts: Counter[str] = Counter()
    for index, pair in enumerate(pairs):
        files = [scratch / f"{index}-{side}" for side in ["old", "new"]]
        ranked = functions("explain", "--profiles", *files)
        old, new = (
            Counter({f["name"]: f["self"] for f in functions("profile", "top", file)}) for file in files
        )
        for method, names in [
            ("explain", [f["name"] for f in ranked]),
            ("self time", [n for n, _ in (new - old).most_common()]),
        ]:
            names = [name.removeprefix("main.") for name in names]
            counts.update(
                {
                    f"{method}, first": pair["plant"] in names[:1],
                    f"{method}, top three": pair["plant"] in names[:3],
                }
            )
        is_named, is_right = ranked[0]["is_cause"], ranked[0]["name"].removeprefix("main.") == pair["plant"]
        counts[
            "named as the cause" if is_right else "wrongly named" if pair["plant"] else "false alarms"
        ] += is_named
        if is_named != bool(pair["plant"]) or pair["plant"] and not is_right:
            print(f"{index} {pair}: {[f['name'] for f in ranked[:3]]}, {'named' if is_named else 'unclear'}")
    slowdowns = sorted(pair["slowdown"] for pair in pairs if pair["plant"])
    print(f"{len(slowdowns)} planted, measured at {' '.join(f'{value:.0%}' for value in slowdowns)}")
    print(f"{len(pairs) - len(slowdowns)} unchanged; {dict(counts)}")
    targets.at_least("percent ranked first", 100 * counts["explain, first"] / len(slowdowns), 90)
    targets.at_least("percent in the top three", 100 * counts["explain, top three"] / len(slowdowns), 97)
    targets.at_most("unchanged pairs with a cause", counts["false alarms"], 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for the profiles, which are taken only once")
    args = parser.parse_args()

    perftrail = build()
    targets = Targets()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (args.keep or Path(temporary)).resolve()
        scratch.mkdir(exist_ok=True)
        if not (scratch / "pairs.json").exists():
            (scratch / "pairs.json").write_text(json.dumps(capture(scratch)))
        judge(perftrail, scratch, json.loads((scratch / "pairs.json").read_text()), targets)
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
