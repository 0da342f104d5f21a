import basket
import pytest


def test_checkout(benchmark):
    benchmark(basket.checkout, [3] * 100)


@pytest.mark.parametrize("size", [100], ids=["size=100 (all)"])
def test_total(benchmark, size):
    benchmark(basket.total, [3] * size)


def test_an_empty_basket_is_free():
    assert basket.total([]) == 0
