"""Prices a shopping basket."""

PASSES = 10


def checksum(prices):
    result = 0
    for _ in range(PASSES):
        for price in prices:
            result = (result * 31 + price) % 65521
    return result


def total(prices):
    result = 0
    for _ in range(10):
        for price in prices:
            result += price % 97
    return result


def checkout(prices):
    return checksum(prices) + total(prices)
