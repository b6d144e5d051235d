"""The one way in which both sides are timed."""

import time
from collections.abc import Callable

CLASSES = 10
# The first few calls also fault their memory in, which on a virtual machine can take longer than the work.
_SECONDS, _CALLS = 1.5, 4


def images_per_second(call: Callable[[], int]) -> tuple[float, float]:
    """The rate of the quickest call, and how much longer the first took.

    `call` returns, once its work is done, how many images that was. It is called at least four times, and for
    1.5 s after the first call.
    """
    times: list[float] = []
    while len(times) < _CALLS or sum(times[1:]) < _SECONDS:
        start = time.perf_counter()
        images = call()
        times.append(time.perf_counter() - start)
    return images / min(times), times[0] - min(times)
