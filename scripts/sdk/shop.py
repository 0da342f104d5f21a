"""A program in which `slow_function` takes most of the time."""

import time


def slow_function() -> None:
    end = time.perf_counter() + 0.4
    while time.perf_counter() < end:
        pass


def quick_function() -> None:
    end = time.perf_counter() + 0.05
    while time.perf_counter() < end:
        pass


def checkout() -> None:
    quick_function()
    slow_function()
    quick_function()
