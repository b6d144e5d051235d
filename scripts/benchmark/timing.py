"""The one way in which both sides are timed."""

import time
from collections.abc import Callable

CLASSES = 10
_SECONDS, _CALLS = 1.5, 2


def images_per_second(call: Callable[[], int]) -> tuple[float, float]:
    """The rate of the quickest call, and how much longer the first took.

    `call` returns, once its work is done, how many images that was. It is called at least twice, and for 1.5 s
    after the first call.
    """
    times: list[float] = []
    while len(times) < _CALLS or sum(times[1:]) < _SECONDS:
        start = time.perf_counter()
        images = call()
        times.append(time.perf_counter() - start)
    return images / min(times), times[0] - min(times)
