"""Profiles two transactions a second with sentry-sdk 2 until its input ends, and prints each profile's id."""

import select
import sys
import time
from typing import Any

import sentry_sdk

sdk: Any = sentry_sdk
sdk.init(traces_sample_rate=1.0, profiles_sample_rate=1.0)
transport = sdk.get_client().transport
send = transport.capture_envelope


def print_and_send(envelope: Any) -> None:
    for item in envelope.items:
        if item.type == "profile":
            print(item.payload.json["event_id"])
    send(envelope)


def wait() -> None:
    time.sleep(0.3)


transport.capture_envelope = print_and_send
while not select.select([sys.stdin], [], [], 0.2)[0]:
    with sdk.start_transaction(name="poll"):
        wait()
sdk.flush(timeout=30)
