#!/usr/bin/env python3
"""Scores where `detect` places steps and drifts, on generated series whose changes are known."""

import argparse
import json
import math
import random
import subprocess
import sys
from pathlib import Path
from typing import Any

from measuring import Targets, build, generate

SERIES = 10_000
# A found step stands for a true one if no other true one is nearer, and it is at most this far off.
MAX_DISTANCE = 15

Series = dict[str, Any]


def detect(perftrail: Path, corpus: list[Series]) -> list[tuple[Series, Series]]:
    lines = "".join(json.dumps({"id": "", "values": series["values"]}) + "\n" for series in corpus)
    command = [str(perftrail), "detect", "-", "--format=json"]
    printed = subprocess.run(command, input=lines, capture_output=True, text=True, check=True).stdout
    return list(zip(corpus, map(json.loads, printed.splitlines()), strict=True))


def large_step(dice: random.Random, has_blip: bool) -> Series:
    """A step of 10 to 100 spreads in normal noise. A blip is 2 to 4 spreads, within two points of it."""
    points, spread = dice.choice([12, 16, 20, 30, 60, 150]), 10 ** dice.uniform(-2.7, -1.5)
    step, size = dice.randint(5, points - 3), dice.choice([1, 1, -1]) * 10 ** dice.uniform(1, 2)
    noise = [dice.gauss(0, 1) for _ in range(points)]
    if has_blip:
        noise[step - dice.choice([0, 1, 1, 1, 2])] = dice.choice([1, -1]) * dice.uniform(2, 4)
    spreads = [offset + size * (index >= step) for index, offset in enumerate(noise)]
    return {"values": [1000 * math.exp(spread * each) for each in spreads], "changes": [step]}


def ramp(dice: random.Random) -> Series:
    """A rise of 8 to 60 spreads over 15 to 100 points. Half have steps where the slope starts and ends."""
    start, length, rest = (
        dice.choice([0, 15, 30, 80]),
        dice.choice([15, 25, 45, 100]),
        dice.choice([0, 20, 60]),
    )
    spread = 10 ** dice.uniform(-2.5, -1.6)
    rise = max(0.06, spread * 10 ** dice.uniform(0.9, 1.8))
    ends = [start, start + length] if dice.random() < 0.5 else []
    steps = {end: dice.choice([1, -1]) * dice.uniform(10, 30) * spread for end in ends}
    levels = [
        rise * min(max(index - start, 0) / (length - 1), 1) + sum(steps[end] for end in ends if index >= end)
        for index in range(start + length + rest)
    ]
    return {"values": [math.exp(dice.gauss(level, spread)) for level in levels], "ramp": (start, length)}


def has_ramp(truth: Series, found: Series) -> bool:
    """Both ends together may be off by half of the ramp's length."""
    start, length = truth["ramp"]
    errors = (
        abs(drift["index"] - start) + abs(drift["end"] + 1 - start - length) for drift in found["drifts"]
    )
    return any(error <= length / 2 for error in errors)


def ranges_of_found_steps(results: list[tuple[Series, Series]]) -> list[tuple[int, range]]:
    """Each true step that was found, with the range that was stated for it."""
    matched = []
    for truth, found in results:
        for step in found["steps"] if truth["changes"] else []:
            distance, nearest = min((abs(index - step["index"]), index) for index in truth["changes"])
            is_closest = all(abs(other - nearest) >= distance for other in found["changes"])
            if distance <= MAX_DISTANCE and is_closest:
                ends = [step.get(end, step["index"]) for end in ["earliest", "latest"]]
                matched.append((nearest, range(ends[0], ends[1] + 1)))
    return matched


def percent(outcomes: list[bool]) -> float:
    return 100 * sum(outcomes) / max(len(outcomes), 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    seed = parser.parse_args().seed
    perftrail, dice, targets = build(), random.Random(seed), Targets()

    for name, has_blip in [("without a blip", False), ("with a blip", True)]:
        results = detect(perftrail, [large_step(dice, has_blip) for _ in range(SERIES)])
        exact = [truth["changes"][0] in found["changes"] for truth, found in results]
        targets.at_least(f"large steps placed exactly {name}, %", percent(exact), 99.5)

    corpus = generate("make_histories.py", f"--seed={seed}", f"--count={SERIES}").splitlines()
    results = detect(perftrail, [json.loads(line) for line in corpus])
    ranges = ranges_of_found_steps(results)
    targets.at_least(
        "stated ranges that hold their step, %", percent([at in stated for at, stated in ranges]), 95
    )
    unsure = [at in stated for at, stated in ranges if len(stated) > 1]
    print(
        f"{len(unsure)} of {len(ranges)} ranges have several points, and {percent(unsure):.1f}% of those hold"
    )
    flat = [
        bool(found["drifts"])
        for truth, found in results
        if not truth["changes"] and truth["noise"] != "drift"
    ]
    print(f"drifts in series without a change: {sum(flat)} of {len(flat)}")

    found_ramps = [
        has_ramp(truth, found) for truth, found in detect(perftrail, [ramp(dice) for _ in range(SERIES)])
    ]
    print(f"ramps found: {percent(found_ramps):.1f}%")
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
