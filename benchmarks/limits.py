#!/usr/bin/env python3
"""Gives each stated limit an input that reaches it and one that passes it, with capped memory and time."""

import gzip
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measuring import Targets, build
from summaries import message, varint

MIB = 1 << 20
MEMORY_CAP, SECONDS_CAP = 4096 * MIB, 120
RESULT = b"BenchmarkA 1 5 ns/op\n"


def filled(size: int, head: bytes, part: bytes, tail: bytes = b"") -> bytes:
    """Spaces after the head make up for what the parts leave."""
    count, rest = divmod(size - len(head) - len(tail), len(part))
    return head + b" " * rest + part * count + tail


def log(size: int) -> bytes:
    return gzip.compress(filled(size, b"#", b"\nBenchmarkA 1 5 ns/op 16 B/op 2 allocs/op", b"\n"), 1)


def pprof(samples: int, depth: int = 1, types: int = 1) -> bytes:
    names = [(6, text) for text in [b"", b"count", *(b"t%d" % n for n in range(types))]]
    kinds = [(1, message((1, n + 2), (2, 1))) for n in range(types)]
    head = message(*names, *kinds, (5, message((1, 1), (2, 1))), (4, message((1, 1), (4, message((1, 1))))))
    return gzip.compress(
        head + message((2, message((1, varint(1) * depth), (2, varint(1) * types)))) * samples, 1
    )


def sentry(threads: int, depth: int = 1, copies: int = 1) -> bytes:
    samples = [{"stack_id": 0, "thread_id": str(n), "timestamp": 1.7e9} for n in range(threads)]
    body = {"frames": [{"function": "f"}], "stacks": [[0] * depth], "samples": samples}
    head = {"version": "2", "platform": "python", "profiler_id": "a" * 32, "profile": body}
    chunks = (json.dumps(head | {"chunk_id": f"{n + 1:032x}"}) for n in range(copies))
    return ("{}" + "".join(f'\n{{"type":"profile_chunk"}}\n{chunk}' for chunk in chunks)).encode()


COMPARE, TOP = "compare input input --limit=1", "profile top input --limit=1"
LIMITS: list[tuple[str, int, str, Callable[[int], bytes]]] = [
    ("a log", 1024 * MIB, COMPARE, log),
    ("a line", MIB, COMPARE, lambda n: RESULT + b"x" * n + b"\n"),
    (
        "a JSON document",
        256 * MIB,
        COMPARE,
        lambda n: filled(
            n, b'{"results":[{"command":"a","times":[', b"0.012345678".ljust(31) + b",", b"1]}]}"
        ),
    ),
    (
        "processes",
        10**7,
        COMPARE,
        lambda n: b'{"results":[{"command":"a","times":[' + b"1," * (n - 1) + b"1]}]}",
    ),
    ("a package's name", 1024, COMPARE, lambda n: b"pkg: " + b"x" * n + b"\n" + RESULT),
    ("series", 10**6, COMPARE, lambda n: b"".join(b"BenchmarkA%d 1 5 ns/op\n" % i for i in range(n))),
    ("a profile", 200 * MIB, TOP, lambda n: filled(n, b"main", b" 1\nmain;serve;work", b" 1\n")),
    ("a stack", 10_000, TOP, lambda n: pprof(1, depth=n)),
    ("samples", 20 * 10**6, TOP, pprof),
    ("different frames", 10**6, TOP, lambda n: b"".join(b"f%d 1\n" % i for i in range(n))),
    ("frames over all samples", 20_000, TOP, lambda n: sentry(n, depth=10_000)),
    ("threads", 100_000, TOP, sentry),
    ("sample types", 32, TOP, lambda n: pprof(1, types=n)),
    ("the sum of values", 2**61, TOP, lambda n: b"a %d\nb %d\n" % (2**61, n - 2**61)),
    ("profiles in an envelope", 1000, TOP, lambda n: sentry(1, copies=n)),
    (
        "points",
        100_000,
        "detect input",
        lambda n: b"a" + b"".join(b"\n%f" % random.random() for _ in range(n)),
    ),
]


def main() -> int:
    perftrail = build()
    targets = Targets()
    random.seed(1)
    with tempfile.TemporaryDirectory() as folder:
        for name, limit, arguments, content in LIMITS:
            for place, size, expected in [("at", limit, 0), ("past", limit + 1, 2)]:
                Path(folder, "input").write_bytes(content(size))
                started = time.monotonic()
                done = subprocess.run(
                    ["time", "--format=%M", "timeout", str(SECONDS_CAP), perftrail, *arguments.split()],
                    cwd=folder,
                    env={"PATH": os.environ["PATH"]},
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP)),
                    capture_output=True,
                    text=True,
                )
                *said, peak = done.stderr.splitlines()
                seconds, mib = time.monotonic() - started, int(peak) // 1024
                print(
                    f"{name}, {place} its limit: exit {done.returncode}, {seconds:.1f} s, {mib} MiB",
                    *said[:1],
                )
                targets.missed |= done.returncode != expected
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
