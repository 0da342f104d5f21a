"""Takes orders for SECONDS. PLANT names a function that does FACTOR times its work.

With ALTERNATE it does so only in every other order, and the ratio that is printed is its effect.
"""

import json
import os
import time
from fractions import Fraction

PLANT, FACTOR = os.environ["PLANT"], float(os.environ["FACTOR"])
ALTERNATE = bool(os.environ["ALTERNATE"])
WORDS = [f"item {n * 7919 % 1009}" for n in range(200)]


def times(name: str, usual: int) -> int:
    return round(usual * FACTOR) if name == PLANT and not (ALTERNATE and orders % 2) else usual


def checksum() -> int:
    total = 0
    for n in range(times("checksum", 4000)):
        total = (total * 31 + n) % 65521
    return total


def tokenize() -> int:
    spaces = 0
    for n in range(times("tokenize", 600)):
        for letter in WORDS[n % 200]:
            spaces += letter == " "
    return spaces


def render() -> None:
    for _ in range(times("render", 20)):
        json.dumps({"words": WORDS[:40]}, indent=1)


def rank() -> None:
    for n in range(times("rank", 100)):
        Fraction(n + 1, 7).limit_denominator(9)


def round_price(price: int) -> int:
    for n in range(60):
        price = (price * 3 + n) % 1009
    return price


def quote() -> None:
    for n in range(times("quote", 60)):
        round_price(n)


def invoice() -> None:
    for n in range(times("invoice", 60)):
        round_price(n)


def sign(value: int) -> int:
    for n in range(60):
        value = (value * 5 + n) % 2003
    return value


def stamp(value: int) -> int:
    for n in range(50):
        value = (value * 7 + n) % 3001
    return value


def audit() -> None:
    for n in range(times("audit", 40)):
        stamp(sign(n))


def walk(depth: int, work: int) -> int:
    total = 0
    for n in range(work):
        total += n
    return total if depth == 0 else walk(depth - 1, work) + walk(depth - 1, work)


def paths(left: int) -> int:
    return 1 if left < 2 else paths(left // 2) + paths(left - left // 2)


def build_index() -> int:
    index = {}
    for n in range(times("build_index", 2000)):
        index[n] = [n, {"id": n}]
    return len(index)


def copy_cart() -> int:
    copies = []
    for _ in range(times("copy_cart", 400)):
        copies.append(WORDS[:])
    return len(copies)


def browse() -> None:
    tokenize()
    rank()
    render()
    walk(6, times("walk", 60))
    build_index()


def buy() -> None:
    checksum()
    quote()
    invoice()
    audit()
    paths(times("paths", 1500))
    copy_cart()


orders, spent = 0, [0.0, 0.0]
while sum(spent) < float(os.environ["SECONDS"]) or orders % 2:
    started = time.monotonic()
    browse()
    buy()
    spent[orders % 2] += time.monotonic() - started
    orders += 1
print("ratio", spent[0] / spent[1])
