#!/usr/bin/env python3
"""Bisects generated Go and Python repositories under a load that comes and goes, beside `git bisect run`.

It needs Go, and pytest-benchmark for the Python that runs it.
"""

import argparse
import json
import math
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from gate import disturb
from measuring import Targets, build
from repositories import Repository, generate

# How many slow commits each language's repositories have, in turn.
SLOWDOWNS = [1, 1, 2, 1, 0, 1]
# `git bisect run` looks only if the ends differ by this ratio, which is perftrail's threshold too.
LEAST_RATIO = 1.03
SKIP = 125


@dataclass(frozen=True)
class Answer:
    """What one tool said. `candidates` are the commits that it could not rule out."""

    culprits: list[str]
    candidates: list[str]
    seconds: float

    def grade(self, truth: list[str]) -> str:
        if sorted(self.culprits) == sorted(truth) and (truth or not self.candidates):
            return "exact"
        is_covered = set(truth) <= set(self.culprits + self.candidates)
        if not set(self.culprits) <= set(truth) or not (is_covered or self.culprits):
            return "wrong"
        return "range" if is_covered else "one of two"


def ask_perftrail(perftrail: Path, folder: Path, repository: Repository) -> tuple[Answer, int]:
    """Also returns how many culprits came with a hunk in the file that was slowed."""
    started = time.monotonic()
    command = [str(perftrail), "bisect", f"{repository.good}..{repository.bad}", "--format=json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    (folder / ".git/bisect.log").write_text(done.stderr + done.stdout)
    if done.returncode not in (0, 3):
        sys.exit(done.stderr)
    found = json.loads(done.stdout)
    causes = [(culprit["commit"], culprit["cause"] or {}) for culprit in found["culprits"]]
    explained = sum(
        (cause.get("hunk") or {}).get("file", "") == repository.culprits.get(commit)
        for commit, cause in causes
    )
    return Answer(
        [commit for commit, _ in causes], found["candidates"], time.monotonic() - started
    ), explained


def time_benchmarks(folder: Path) -> list[float] | None:
    """One run of the checkout's benchmarks with their harness's defaults. None if it does not build."""
    if (folder / "go.mod").exists():
        done = subprocess.run(
            ["go", "test", "-run=^$", "-bench=."], cwd=folder, capture_output=True, text=True
        )
        return (
            None if done.returncode else [float(value) for value in re.findall(r"(\S+) ns/op", done.stdout)]
        )
    results = folder / ".git/results.json"
    command = [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", f"--benchmark-json={results}"]
    if subprocess.run(command, cwd=folder, capture_output=True).returncode:
        return None
    return [benchmark["stats"]["median"] for benchmark in json.loads(results.read_text())["benchmarks"]]


def ask_git(folder: Path, repository: Repository) -> Answer:
    """Takes the benchmark that differs most between the ends, and the threshold halfway between them."""

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True).stdout

    started = time.monotonic()
    ends = []
    for commit in [repository.good, repository.bad]:
        git("checkout", commit)
        ends.append(time_benchmarks(folder) or [])
    ratio, index = max((bad / good, index) for index, (good, bad) in enumerate(zip(*ends, strict=True)))
    if ratio < LEAST_RATIO:
        return Answer([], [], time.monotonic() - started)
    git("bisect", "start", repository.bad, repository.good)
    limit = ends[0][index] * math.sqrt(ratio)
    printed = git("bisect", "run", sys.executable, __file__, "--judge", str(index), str(limit))
    _, _, unsure = printed.partition("could be any of:")
    culprits = re.findall(r"(\w{40}) is the first bad commit", printed)
    return Answer(culprits, re.findall(r"\b\w{40}\b", unsure), time.monotonic() - started)


def run_case(perftrail: Path, folder: Path, language: str, number: int, seed: int) -> dict[str, object]:
    repository = generate(folder, language, f"{seed} {language} {number}", SLOWDOWNS[number % len(SLOWDOWNS)])
    answer, explained = ask_perftrail(perftrail, folder, repository)
    by_git = ask_git(folder, repository)
    return {
        "repository": asdict(repository),
        "perftrail": asdict(answer),
        "git": asdict(by_git),
        "explained": explained,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repositories", type=int, default=12, help="for each language")
    parser.add_argument("--load", type=int, default=os.cpu_count(), help="processes that come and go")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--keep", type=Path, help="a folder for the repositories, each of which is run only once"
    )
    parser.add_argument("--judge", nargs=2, type=float, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.judge:
        times = time_benchmarks(Path.cwd())
        return SKIP if times is None else int(times[int(args.judge[0])] > args.judge[1])

    perftrail = build()
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for seed in range(args.load):
        multiprocessing.Process(target=disturb, args=(seed,), daemon=True).start()
    grades: dict[str, list[str]] = {"perftrail": [], "git": []}
    seconds: dict[str, list[float]] = {"perftrail": [], "git": []}
    planted = explained = 0
    with tempfile.TemporaryDirectory() as temporary:
        for number in range(args.repositories):
            for language in ["go", "python"]:
                folder = (args.keep or Path(temporary)).resolve() / f"{args.seed}-{language}-{number}"
                kept = folder / ".git/case.json"
                if not kept.exists():
                    kept.write_text(json.dumps(run_case(perftrail, folder, language, number, args.seed)))
                case = json.loads(kept.read_text())
                repository = Repository(**case["repository"])
                planted += len(repository.culprits)
                explained += case["explained"]
                sizes = [f"{slowdown:.0%}" for slowdown in repository.slowdowns]
                line = f"{folder.name}, {repository.commits} commits, {sizes}"
                for tool in grades:
                    answer = Answer(**case[tool])
                    grades[tool].append(answer.grade(list(repository.culprits)))
                    seconds[tool].append(answer.seconds)
                    line += f"; {tool}: {grades[tool][-1]} in {answer.seconds:.0f} s"
                print(line, flush=True)

    for tool, own in grades.items():
        tally = {grade: own.count(grade) for grade in sorted(set(own))}
        median, most = statistics.median(seconds[tool]), max(seconds[tool])
        print(f"{tool}: {tally}, median {median:.0f} s, most {most:.0f} s")
    print(f"{explained} of {planted} slow commits were named with their function and hunk")
    targets, own = Targets(), grades["perftrail"]
    targets.at_least("percent with the very commits", 100 * own.count("exact") / len(own), 90)
    targets.at_most("wrong answers", own.count("wrong"), 1)
    targets.at_most("seconds for a bisection", statistics.median(seconds["perftrail"]), 180)
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
