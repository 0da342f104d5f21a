"""Profiles the shop on a thread of its own with sentry-sdk 2 or 3, in the mode that is the argument."""

import contextlib
import sys
import threading
import time
from typing import Any

import sentry_sdk
import sentry_sdk.profiler
import sentry_sdk.traces
import shop

is_continuous = sys.argv[1] == "continuous"
options: dict[str, Any] = {"profile_session_sample_rate" if is_continuous else "profiles_sample_rate": 1.0}
sentry_sdk.init(release="shop@1", traces_sample_rate=1.0, **options)


def transaction() -> contextlib.AbstractContextManager[object]:
    sdk: Any = sentry_sdk
    start = sdk.start_transaction if sentry_sdk.VERSION.startswith("2.") else sdk.traces.start_span
    started: contextlib.AbstractContextManager[object] = start(name="checkout")
    return started


def serve() -> None:
    print(threading.get_ident())
    for _ in range(3):
        with transaction():
            shop.checkout()


if is_continuous:
    sentry_sdk.profiler.start_profiler()
    # Transactions name the profiler only once its thread runs.
    time.sleep(0.2)
worker = threading.Thread(target=serve)
worker.start()
worker.join()
if is_continuous:
    sentry_sdk.profiler.stop_profiler()
    time.sleep(0.5)
sentry_sdk.flush(timeout=10)
