"""Calls NumPy code from tf.data without hanging the program as it exits.

A prefetching thread that wants the GIL once Python is shutting down is ended silently, and its iterator
then waits for it for ever. So the exit is held until such threads have filled their buffers.
"""

import atexit
import time
from collections.abc import Callable
from typing import Any

QUIET_SECONDS = 0.2
MOST_SECONDS = 30

_running: set[object] = set()
_last_end = -QUIET_SECONDS


def call_numpy(function: Callable[..., Any], inputs: list[Any], types: Any) -> Any:
    """As `tf.numpy_function`."""
    import tensorflow as tf

    def watched(*arguments: Any) -> Any:
        global _last_end
        _running.add(token := object())
        try:
            return function(*arguments)
        finally:
            _last_end = time.monotonic()
            _running.remove(token)

    return tf.numpy_function(watched, inputs, types)


@atexit.register
def _wait_for_quiet() -> None:
    deadline = time.monotonic() + MOST_SECONDS
    while (now := time.monotonic()) < deadline and (_running or now < _last_end + QUIET_SECONDS):
        time.sleep(0.02)
