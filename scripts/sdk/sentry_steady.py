"""Profiles two transactions a second with sentry-sdk 2 until its input ends, and prints each profile's id."""

import select
import sys
import time
from typing import Any

import sentry_sdk

sdk: Any = sentry_sdk
sdk.init(traces_sample_rate=1.0, profiles_sample_rate=1.0)


def wait() -> None:
    time.sleep(0.3)


while not select.select([sys.stdin], [], [], 0.2)[0]:
    with sdk.start_transaction(name="poll"):
        wait()
        print(sdk.get_current_scope().profile.event_id)
sdk.flush(timeout=30)
