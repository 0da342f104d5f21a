#!/usr/bin/env python3
"""Gates edits of the Go benchmarks in `suite/` with `measure`, while a load comes and goes.

It needs Go, and for --instructions valgrind.
"""

import argparse
import json
import multiprocessing
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measuring import ROOT, Targets, build

SUITE = ROOT / "benchmarks/suite"
SOURCE = (SUITE / "suite.go").read_text()
NAMES = re.findall(r"func Benchmark(\w+)", (SUITE / "suite_test.go").read_text())
MAIN_UNITS = ["sec/op", "instructions/op"]
# With the builds and the profiles, a gate then ends within a minute.
BUDGET = "48s"
# Each of these pulls code in that the linker places among the measured functions.
IMPORTS = {
    "container/list": "list.New",
    "container/ring": "ring.New",
    "encoding/ascii85": "ascii85.Encode",
    "encoding/base32": "base32.NewEncoding",
    "hash/crc64": "crc64.MakeTable",
    "math/cmplx": "cmplx.Sqrt",
    "text/scanner": "scanner.TokenString",
    "unicode/utf16": "utf16.Encode",
}


@dataclass(frozen=True)
class Gate:
    """What one run of `measure` concluded. `slowed` is empty for a harmless edit."""

    slowed: str
    exit_code: int
    seconds: float
    results: list[dict[str, Any]]

    @property
    def timings(self) -> dict[str, dict[str, Any]]:
        return {row["name"].split("-")[0]: row for row in self.results if row["unit"] in MAIN_UNITS}

    @property
    def is_caught(self) -> bool:
        return self.exit_code == 1 and self.timings[self.slowed]["verdict"] == "regressed"

    def having(self, verdict: str) -> list[str]:
        return [name for name, row in self.timings.items() if row["verdict"] == verdict]


def disturb(seed: int) -> None:
    """Computes and copies memory for up to three seconds, and then rests for up to as long, over and over."""
    generator, memory, parent = random.Random(seed), bytearray(16 << 20), multiprocessing.parent_process()
    while parent and parent.is_alive():
        until = time.monotonic() + generator.uniform(0.1, 3)
        while time.monotonic() < until:
            sum(range(100_000))
            bytes(memory)
        time.sleep(generator.uniform(0.1, 3))


def unused_code(generator: random.Random) -> str:
    """A file that no benchmark runs, but that moves their code and data."""
    packages = generator.sample(sorted(IMPORTS), generator.randint(1, 3))
    imports = "".join(f'import "{package}"\n' for package in packages)
    steps = "".join(f"\tn = n*{3 + step} ^ n>>{1 + step % 7}\n" for step in range(generator.randint(1, 60)))
    uses = ", ".join(IMPORTS[package] for package in packages)
    table = f"var table [{generator.randint(1, 999)}]int"
    return (
        f"package suite\n{imports}{table}\nfunc mix(n int) int {{\n{steps}\treturn n\n}}\n"
        f"func init() {{ kept = []any{{mix, &table, {uses}}} }}\n"
    )


def run_gate(perftrail: Path, folder: Path, slowed: str, percent: int, flags: list[str], seed: str) -> Gate:
    edited = SOURCE.replace('slowed, percent = "", 0', f'slowed, percent = "{slowed}", {percent}')
    (folder / "suite.go").write_text(edited)
    (folder / "added.go").write_text(unused_code(random.Random(seed)))
    started = time.monotonic()
    done = subprocess.run([perftrail, "measure", "--format=json", *flags], cwd=folder, capture_output=True)
    if done.returncode > 1:
        sys.exit(done.stderr.decode())
    gate = Gate(slowed, done.returncode, time.monotonic() - started, json.loads(done.stdout)["results"])
    regressed = {name: round(gate.timings[name]["ratio"], 3) for name in gate.having("regressed")}
    edit = f"{slowed} +{percent}% ({gate.timings[slowed]['verdict']})" if slowed else "harmless"
    print(
        f"{edit}: exit {gate.exit_code} after {gate.seconds:.0f} s;",
        f"regressed {regressed}, undecided {gate.having('inconclusive')}",
        flush=True,
    )
    return gate


def percent_undecided(rows: list[dict[str, Any]]) -> float:
    return 100 * sum(row["verdict"] == "inconclusive" for row in rows) / len(rows)


def report_times(harmless: list[Gate], slower: list[Gate], small: list[Gate], targets: Targets) -> None:
    gates = harmless + slower
    failed = sum(gate.exit_code == 1 for gate in harmless)
    targets.at_most(f"harmless edits that failed, of {len(harmless)}", failed, len(harmless) / 30)
    caught = sum(gate.is_caught for gate in slower)
    targets.at_least(f"slowdowns of 10% caught, of {len(slower)}", caught, len(slower) * 28 / 30)
    targets.at_most("of those, called unchanged", sum(g.slowed in g.having("unchanged") for g in slower), 0)
    timings = [row for gate in gates for row in gate.timings.values()]
    targets.at_most("percent of timings undecided", percent_undecided(timings), 5)
    results = [row for gate in gates for row in gate.results]
    targets.at_most("percent of all results undecided", percent_undecided(results), 5)
    targets.at_most("seconds of the longest gate", max(gate.seconds for gate in gates + small), 60)
    print(f"median seconds of a gate: {statistics.median(gate.seconds for gate in gates):.0f}")
    blamed = sum(bool(set(gate.having("regressed")) - {gate.slowed}) for gate in gates)
    print(f"gates that blamed an untouched benchmark: {blamed} of {len(gates)}")
    caught = sum(gate.is_caught for gate in small)
    blamed = sum(bool(set(gate.having("regressed")) - {gate.slowed}) for gate in small)
    print(f"slowdowns of 3% caught at --threshold 2: {caught} of {len(small)}; {blamed} blamed another")


def report_counts(gates: list[Gate], targets: Targets) -> None:
    rows = [(gate, row) for gate in gates for row in gate.results]
    is_slowed = [row["name"].split("-")[0] == gate.slowed for gate, row in rows]
    slowed = [row for (_, row), is_it in zip(rows, is_slowed, strict=True) if is_it]
    untouched = [row for (_, row), is_it in zip(rows, is_slowed, strict=True) if not is_it]
    print("slowdowns of 2% read as", [round(100 * (row["ratio"] - 1), 2) for row in slowed])
    caught = sum(row["verdict"] == "regressed" for row in slowed)
    targets.at_least(f"slowdowns of 2% caught, of {len(slowed)}", caught, len(slowed))
    worst = max(100 * abs(row["ratio"] - 1) for row in untouched)
    targets.at_most(f"percent by which the worst of {len(untouched)} untouched counts moved", worst, 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gates", type=int, default=30, help="of harmless edits, and of slowdowns of 10%%")
    parser.add_argument("--small-gates", type=int, default=10, help="of slowdowns of 3%%")
    parser.add_argument("--instructions", action="store_true", help="count instead, with slowdowns of 2%%")
    parser.add_argument("--seed", default="1", help="chooses the edits, and which benchmarks are slowed")
    args = parser.parse_args()

    perftrail = build()
    targets = Targets()
    # Every benchmark is slowed once before any is slowed again.
    order = random.Random(args.seed).sample(NAMES, len(NAMES)) * (args.gates + args.small_gates)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(shutil.copytree(SUITE, Path(temporary) / "suite"))
        commit = "git -c user.name=test -c user.email=test@localhost commit -qm Suite"
        prepare = f"git init -qb main && git add . && {commit} && go build {' '.join(IMPORTS)} && go test"
        subprocess.run(prepare, shell=True, cwd=folder, check=True, capture_output=True)
        for seed in range(2):
            multiprocessing.Process(target=disturb, args=(seed,), daemon=True).start()

        def gate(kind: str, number: int, percent: int, *flags: str) -> Gate:
            slowed = order.pop() if percent else ""
            return run_gate(perftrail, folder, slowed, percent, list(flags), f"{args.seed} {kind} {number}")

        if args.instructions:
            counted = []
            for number in range(args.gates):
                # The slowed benchmark and the next one, which is untouched.
                flags = ["--mode=instructions", f"--filter=^({order[-1]}|{order[-2]})(-[0-9]+)?$"]
                counted.append(gate("counted", number, 2, *flags))
            report_counts(counted, targets)
        else:
            budget = f"--budget={BUDGET}"
            harmless, slower = [], []
            for number in range(args.gates):
                harmless.append(gate("harmless", number, 0, budget))
                slower.append(gate("slower", number, 10, budget))
            small = [gate("small", number, 3, budget, "--threshold=2") for number in range(args.small_gates)]
            report_times(harmless, slower, small, targets)
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
