#!/usr/bin/env python3
"""Measures each command and query on a store, and on one with ten times as much."""

import argparse
import itertools
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import stores
from measuring import ROOT, Cost, Targets, build, median_cost, run_once
from serving import Server, serve

SERIES = 200
BENCHMARK_QUERIES = [["changes"], ["runs"], ["runs", "show", "1"], ["history", "Op7"]]
PROFILE_QUERIES = [
    ["functions", "--limit=50"],
    ["functions", "--limit=50", "--sort=p95"],
    ["functions"],
    ["examples", "function_0", "--limit=20"],
    ["explain", "--releases", "shop@1.8", "shop@1.9"],
    ["changes"],
]
# No command asks these.
PROFILE_ROUTES = ["functions/series?function=function_0", "filters", "labels", "tree"]

# Does some work once, and gives its cost by its name.
Step = Callable[[], dict[str, Cost]]


class Store:
    """A data folder, and the costs of work on it."""

    def __init__(self, perftrail: Path, folder: Path, fill: Callable[[Server], object]) -> None:
        self.perftrail, self.folder, self.data = perftrail, folder, folder / "copy"
        if not (folder / "data").exists():
            with serve(perftrail, folder / "data") as server:
                fill(server)
        shutil.rmtree(self.data, ignore_errors=True)
        shutil.copytree(folder / "data", self.data)

    def run(self, *arguments: str | Path) -> Cost:
        # A check that fails has done all of its work.
        exits = (0, 1) if arguments[0] == "check" else (0,)
        return run_once([self.perftrail, *arguments, f"--data={self.data}"], exits=exits)

    def step(self, name: str, *arguments: str | Path) -> Step:
        return lambda: {name: self.run(*arguments)}

    def steps(self, queries: list[list[str]]) -> list[Step]:
        return [
            lambda: {"rebuild": self.run("rebuild"), "changes after a rebuild": self.run("changes")},
            *(self.step(" ".join(query), *query, "--format=json") for query in queries),
            self.step("verify", "verify"),
            self.step("report", "report", f"--output={self.folder / 'site'}"),
        ]

    def save(self, series: int, number: int) -> Cost:
        return self.run("record", *stores.flags_of_commit(self.folder / "log", series, number))

    def route(self, path: str) -> dict[str, Cost]:
        """The cost of a new server which answers it ten times."""
        with serve(self.perftrail, self.data) as server:
            wall = sum(server.get(path)[1] for _ in range(10)) / 1000
            return {path: Cost(server.cpu_seconds(), wall, server.peak_mib())}


def with_history(perftrail: Path, folder: Path, commits: int, series: int, branches: int = 0) -> Store:
    def fill(server: Server) -> None:
        stores.save_main(server, series, range(1, commits + 1))
        stores.save_pull_requests(server, series, range(branches), commits)

    return Store(perftrail, folder / f"{commits}-commits-{series}-series-{branches}-branches", fill)


def history(perftrail: Path, folder: Path, commits: int, series: int, branches: int = 0) -> list[Step]:
    store, numbers = with_history(perftrail, folder, commits, series, branches), itertools.count(commits + 1)
    log_and_flags = stores.flags_of_commit(store.folder / "log", series, commits + 1)
    base = f"--baseline-commit={stores.commit_hash('main', commits)}"
    return [
        *store.steps(BENCHMARK_QUERIES),
        store.step("check", "check", *log_and_flags, base),
        lambda: {"record": store.save(series, next(numbers))},
    ]


def profiles(perftrail: Path, folder: Path, count: int, functions: int, per_profile: int) -> list[Step]:
    skew = 1 if functions <= 5000 else 0.3
    envelopes = stores.transaction_profiles(count, functions, per_profile, skew)
    name = f"{count}-profiles-{functions}-functions"
    store = Store(perftrail, folder / name, lambda server: server.send_envelopes(envelopes, 16, "identity"))
    return store.steps(PROFILE_QUERIES) + [partial(store.route, path) for path in PROFILE_ROUTES]


def in_turns(small: Step, large: Step) -> dict[str, list[Cost]]:
    """The median costs of both. The machine's speed wanders, so the small runs before and after each large.

    The large runs five times, or as often as it starts within ten seconds.
    """
    smalls, larges, seconds = [small()], list[dict[str, Cost]](), 0.0
    while len(larges) < 5 and seconds < 10:
        larges.append(large())
        smalls.append(small())
        seconds += sum(cost.wall_seconds for cost in larges[-1].values())
    return {
        work: [median_cost([run[work] for run in runs]) for runs in [smalls, larges]] for work in smalls[0]
    }


def late_saves(perftrail: Path, folder: Path, targets: Targets) -> None:
    """Of 100 saves in a row, a few show a slowdown, and so have the whole history examined."""
    by_commits = {commits: with_history(perftrail, folder, commits, SERIES) for commits in [100, 10_000]}
    for store in by_commits.values():
        store.run("changes")
    turns = [
        [store.save(SERIES, commits + n) for commits, store in by_commits.items()] for n in range(1, 101)
    ]
    medians = []
    for commits, saves in zip(by_commits, zip(*turns, strict=True), strict=True):
        seconds = [save.cpu_seconds for save in saves]
        medians.append(statistics.median(seconds))
        print(f"a save after {commits:,} commits: {median_cost(saves)}")
        print(f"       on average {statistics.mean(seconds):.3f} s of CPU, and at most {max(seconds):.3f}")
    targets.at_most("a save's CPU after 10,000 commits over that after 100", medians[1] / medians[0], 1.2)


# The work at a size of 1 or 10.
DIMENSIONS: dict[str, Callable[[Path, Path, int], list[Step]]] = {
    "commits": lambda perftrail, folder, size: history(perftrail, folder, 1000 * size, SERIES),
    "series": lambda perftrail, folder, size: history(perftrail, folder, 110, 1000 * size),
    "branches": lambda perftrail, folder, size: history(perftrail, folder, 100, 20, 100 * size),
    "profiles": lambda perftrail, folder, size: profiles(perftrail, folder, 5000 * size, 5000, 100),
    "functions": lambda perftrail, folder, size: profiles(perftrail, folder, 2000, 20_000 * size, 1000),
    # Each function is in about ten profiles at both sizes.
    "functions-and-profiles": lambda perftrail, folder, size: profiles(
        perftrail, folder, 200 * size, 20_000 * size, 1000
    ),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=[*DIMENSIONS, "saves"], nargs="+", default=[*DIMENSIONS, "saves"])
    parser.add_argument("--keep", type=Path, help="a folder for the stores, which are filled only once")
    args = parser.parse_args()

    perftrail, targets = build(), Targets()
    with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
        folder = args.keep or Path(scratch)
        for dimension in (name for name in DIMENSIONS if name in args.only):
            steps = [DIMENSIONS[dimension](perftrail, folder, size) for size in [1, 10]]
            for pair in zip(*steps, strict=True):
                for work, (small, large) in in_turns(*pair).items():
                    print(f"{work} at ten times the {dimension}: {large}")
                    targets.scales(f"{dimension}, {work}", small, large)
        if "saves" in args.only:
            late_saves(perftrail, folder, targets)
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
