"""What the benchmark scripts share: the release binary, the cost of a process, and targets."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_mib: float

    def __str__(self) -> str:
        cpu, wall = self.cpu_seconds * 1000, self.wall_seconds * 1000
        return f"{cpu:.1f} ms CPU, {wall:.1f} ms wall, {self.peak_mib:.0f} MiB"


def release_binary() -> Path:
    subprocess.run(["cargo", "build", "--release", "--locked", "--quiet"], cwd=ROOT, check=True)
    return ROOT / "target/release/perftrail"


def run_once(command: Command) -> Cost:
    """The peak includes this script's own memory at the fork, so it overstates a small process."""
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        if status != 0:
            errors.seek(0)
            sys.exit(f"{command[0]} failed: {errors.read().decode(errors='replace')}")
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024)


def measure(commands: dict[str, Command], rounds: int) -> dict[str, Cost]:
    """Median costs. The commands take turns, so that a busy moment hits them alike."""
    turns = [{name: run_once(command) for name, command in commands.items()} for _ in range(rounds)]
    costs = {
        name: Cost(
            statistics.median(turn[name].cpu_seconds for turn in turns),
            statistics.median(turn[name].wall_seconds for turn in turns),
            statistics.median(turn[name].peak_mib for turn in turns),
        )
        for name in commands
    }
    for name, cost in costs.items():
        print(f"{name}: {cost}")
    return costs


class Targets:
    """Prints each figure beside its limit, and remembers a miss for the exit code."""

    def __init__(self) -> None:
        self.missed = False

    def at_most(self, name: str, value: float, limit: float) -> None:
        self._report(f"{name}: {value:,.2f}, at most {limit:,g}", value <= limit)

    def at_least(self, name: str, value: float, limit: float) -> None:
        self._report(f"{name}: {value:,.2f}, at least {limit:,g}", value >= limit)

    def _report(self, text: str, met: bool) -> None:
        print(f"{'met   ' if met else 'MISSED'} {text}", flush=True)
        self.missed |= not met
