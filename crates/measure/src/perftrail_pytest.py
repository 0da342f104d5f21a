"""A plugin for pytest that lists the benchmarks, shortens each run's start, and takes profiles."""

import importlib
import json
import os
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import pytest

SAMPLE_SECONDS = 0.002
WORKTREE = Path(os.environ["PERFTRAIL_WORKTREE"]).resolve()


def describe_nothing(*_: object) -> dict[str, Any]:
    return {"id": "perftrail", "dirty": False}


# pytest-benchmark would ask git about the commit and study the CPU, which takes longer than a slice.
pytest.register_assert_rewrite("pytest_benchmark")
try:
    utilities: Any = importlib.import_module("pytest_benchmark.utils")
except ImportError:
    sys.exit(f"{sys.executable} has no pytest-benchmark; install it, or activate the project's environment")
utilities.get_commit_info = describe_nothing


@pytest.hookimpl(tryfirst=True, optionalhook=True)
def pytest_benchmark_generate_machine_info() -> dict[str, Any]:
    return {}


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Iterator[None]:
    """Overrides the project's options for coverage and for workers, which would spoil the timing."""
    options = early_config.known_args_namespace
    if getattr(options, "cov_source", None):
        options.no_cov = True
        args.append("--no-cov")
    if getattr(options, "numprocesses", None):
        args.append("--numprocesses=0")
    yield


def pytest_terminal_summary(terminalreporter: Any) -> None:
    if "skipped" in terminalreporter.stats or "xfailed" in terminalreporter.stats:
        terminalreporter.write_line("perftrail: skipped")


def installed_copies() -> list[str]:
    """The packages that this side has, but that were imported from a copy among the installed ones."""
    packages = [*WORKTREE.glob("*/__init__.py"), *WORKTREE.glob("src/*/__init__.py")]
    names = [package.parent.name for package in packages]
    origins = {name: getattr(sys.modules.get(name), "__file__", None) or "" for name in names}
    return [name for name in names if "site-packages" in origins[name] or "dist-packages" in origins[name]]


def pytest_collection_finish(session: pytest.Session) -> None:
    if "PERFTRAIL_LISTING" in os.environ:
        tests = [item.nodeid for item in session.items if "benchmark" in getattr(item, "fixturenames", ())]
        listing = {"root": str(session.config.rootpath), "benchmarks": tests, "installed": installed_copies()}
        Path(os.environ["PERFTRAIL_LISTING"]).write_text(json.dumps(listing))


def stack_within_benchmark(frame: FrameType | None) -> str:
    """The calls below pytest-benchmark's loop, outermost first, as py-spy writes them. Empty elsewhere."""
    calls: list[str] = []
    while frame:
        code = frame.f_code
        if "pytest_benchmark" in Path(code.co_filename).parts:
            return ";".join(reversed(calls)) if code.co_name == "runner" else ""
        file = code.co_filename.removeprefix(f"{WORKTREE}{os.sep}")
        calls.append(f"{code.co_name} ({file}:{frame.f_lineno})")
        # On a busy machine the timer interrupts the sampler, whose calls are not the benchmark's.
        if frame.f_globals is globals():
            calls.clear()
        frame = frame.f_back
    return ""


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call() -> Iterator[None]:
    """Samples by the wall clock, so that waiting shows too."""
    if "PERFTRAIL_STACKS" not in os.environ:
        yield
        return
    stacks = Counter[str]()
    signal.signal(signal.SIGALRM, lambda _, frame: stacks.update([stack_within_benchmark(frame)]))
    signal.setitimer(signal.ITIMER_REAL, SAMPLE_SECONDS, SAMPLE_SECONDS)
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)
    lines = [f"{stack} {count}\n" for stack, count in stacks.items() if stack]
    Path(os.environ["PERFTRAIL_STACKS"]).write_text("".join(lines), encoding="utf-8")
