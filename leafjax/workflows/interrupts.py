"""Making sure that Ctrl-C stops long work."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def no_interrupt_lost() -> Iterator[None]:
    """Ctrl-C during a garbage collection lands in JAX's callback, where Python drops it. Send it again."""
    usual = sys.unraisablehook

    def resend(dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        else:
            usual(dropped)

    sys.unraisablehook = resend
    try:
        yield
    finally:
        sys.unraisablehook = usual
