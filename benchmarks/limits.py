#!/usr/bin/env python3
"""Gives each stated limit an input that reaches it and one that passes it, with capped memory and time."""

import gzip
import json
import os
import random
import resource
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measuring import Targets, build
from protobuf import message, varint

MIB = 1 << 20
MEMORY_CAP, SECONDS_CAP = 4096 * MIB, 120
RESULT = b"BenchmarkA 1 5 ns/op\n"


def filled(size: int, head: bytes, part: bytes, tail: bytes = b"") -> bytes:
    """Spaces after the head make up for what the parts leave."""
    count, rest = divmod(size - len(head) - len(tail), len(part))
    return head + b" " * rest + part * count + tail


def log(size: int) -> bytes:
    return gzip.compress(filled(size, b"#", b"\nBenchmarkA 1 5 ns/op 16 B/op 2 allocs/op", b"\n"), 1)


def foreign_json(size: int) -> bytes:
    return RESULT + filled(size, b'{"data":[', b"1,", b"1]}")


def google(executable: str, numbers: range, prefix: str = "") -> bytes:
    context = {"executable": executable} if executable else {}
    benchmarks = [{"name": f"{prefix}{number:06}", "real_time": 1} for number in numbers]
    return json.dumps({"context": context, "benchmarks": benchmarks}).encode() + b"\n"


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


def trace(events: int) -> bytes:
    spans = (b'{"ph":"X","name":"f","ts":%d,"dur":1,"pid":1,"tid":1}' % n for n in range(events))
    return b"[" + b",".join(spans) + b"]"


def callgrind(lines_and_calls: int) -> bytes:
    """Layers of 4,000 functions, each with a line of its own and 99 calls into the next layer."""
    rows = [b"# callgrind format\nevents: Ir\nfl=a.c"]
    for n in range(lines_and_calls):
        function, call = divmod(n, 100)
        callee = (function // 4000 + 1) * 4000 + (function + call) % 4000
        rows.append(b"cfn=f%d\ncalls=1 1\n1 5" % callee if call else b"fn=f%d\n1 5" % function)
    return b"\n".join(rows) + b"\n"


def cprofile(values: int) -> bytes:
    """A function takes ten values, and the dictionary one. The figures of one call take the rest."""

    def key(number: int) -> bytes:
        return b")\x03z\x04a.pyi" + struct.pack("<i", number) + b"z\x01f"

    functions, rest = divmod(values - 1 - 6, 10)
    one = b"g" + struct.pack("<d", 1)
    call = key(1) + b")" + bytes([rest + 1]) + one * (rest + 1)
    entries = (key(n) + b")\x05" + one * 4 + b"{" + call * (n == 0) + b"0" for n in range(functions))
    return b"{" + b"".join(entries) + b"0"


def jfr(constants: int) -> bytes:
    """One chunk, with a pool of numbers and a description of their class."""

    def event(content: bytes) -> bytes:
        size = len(content) + 4
        return bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14 & 127 | 128, size >> 21]) + content

    numbers = b"".join(varint(key) + b"\0" for key in range(constants))
    pool = event(bytes([1, 0, 0, 0, 0, 1, 9]) + varint(constants) + numbers)
    texts = b"".join(bytes([3, len(text)]) + text for text in [b"class", b"name", b"long", b"id", b"9"])
    metadata = event(bytes([0, 0, 0, 0, 5]) + texts + bytes([0, 2, 1, 2, 3, 4, 0]))
    figures = [68 + len(pool) + len(metadata), 68, 68 + len(pool), 1, 1, 0, 10**9]
    return b"FLR\0" + struct.pack(">2H7qI", 2, 1, *figures, 1) + pool + metadata


def otlp(profiles: int) -> bytes:
    profile = message((1, message((1, 1), (2, 2))), (2, message((1, 1), (4, 5))))
    entries = [(2, message((3, message((1, 1))))), (3, message((1, 1))), (7, message((1, 1)))]
    strings = [(5, text) for text in [b"", b"cpu", b"nanoseconds"]]
    dictionary = message(*((tag, b"") for tag, _ in entries), *entries, *strings)
    return message((1, message((2, message((2, profile)) * profiles))), (2, dictionary))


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
    ("JSON of no harness", 256 * MIB, COMPARE, foreign_json),
    (
        "processes",
        10**7,
        COMPARE,
        lambda n: b'{"results":[{"command":"a","times":[' + b"1," * (n - 1) + b"1]}]}",
    ),
    ("a package's name", 1024, COMPARE, lambda n: b"pkg: " + b"x" * n + b"\n" + RESULT),
    ("series", 10**6, COMPARE, lambda n: b"".join(b"BenchmarkA%d 1 5 ns/op\n" % i for i in range(n))),
    (
        "series of two executables",
        10**6,
        COMPARE,
        lambda n: google("flat", range(n // 2)) + google("tree", range(n - n // 2)),
    ),
    ("long names", 32 * MIB // 1024, COMPARE, lambda n: google("", range(n), "x" * 1018)),
    ("rows of a table", 10**6, COMPARE, lambda n: b"name,value\n" + b"a,1.5\n" * n),
    ("a table", 64 * MIB, COMPARE, lambda n: filled(n, b"name,value", b"\n" + b"a" * 99 + b",1.5", b"\n")),
    ("columns of a table", 256, COMPARE, lambda n: b"name,value" + b",x" * (n - 2) + b"\na,1\n"),
    ("a profile", 200 * MIB, TOP, lambda n: filled(n, b"main", b" 1\nmain;serve;work", b" 1\n")),
    ("a stack", 10_000, TOP, lambda n: pprof(1, depth=n)),
    ("samples", 20 * 10**6, TOP, pprof),
    ("different frames", 10**6, TOP, lambda n: b"".join(b"f%d 1\n" % i for i in range(n))),
    ("frames over all samples", 20_000, TOP, lambda n: sentry(n, depth=10_000)),
    ("threads", 100_000, TOP, sentry),
    ("sample types", 32, TOP, lambda n: pprof(1, types=n)),
    ("the sum of values", 2**61, TOP, lambda n: b"a %d\nb %d\n" % (2**61, n - 2**61)),
    ("profiles in an envelope", 1000, TOP, lambda n: sentry(1, copies=n)),
    ("events of a trace", 3 * 10**6, TOP, trace),
    ("lines and calls of callgrind", 4 * 10**6, TOP, callgrind),
    ("values of cProfile", 10**7, TOP, cprofile),
    ("constants of Flight Recorder", 5 * 10**6, TOP, jfr),
    ("profiles of OpenTelemetry", 10_000, TOP, otlp),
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
