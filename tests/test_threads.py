import threading
import time

import pytest

from leafjax import threads
from leafjax.threads import in_order


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 4)


def test_results_keep_their_order_though_the_work_overlaps():
    together = threading.Barrier(3, timeout=30)

    def work(number):
        together.wait()
        time.sleep(0.01 * (-number % 3))
        return number**2

    assert list(in_order(work, range(9), threads=3)) == [number**2 for number in range(9)]


def test_it_stays_only_a_little_ahead_of_its_reader():
    items = iter(range(1000))
    results = in_order(str, items, ahead=5)
    assert next(results) == "0"
    results.close()
    assert next(items) == 6


def test_an_error_comes_in_its_turn():
    results = in_order(lambda number: 6 // number, [2, 0, 3])
    assert next(results) == 3
    with pytest.raises(ZeroDivisionError):
        next(results)
