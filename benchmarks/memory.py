"""Samples a process's memory."""

import threading
from collections.abc import Callable
from contextlib import suppress
from time import sleep

import psutil


def watch_memory(process: psutil.Process) -> Callable[[], int]:
    """Starts sampling, and gives a function for the most bytes that the process has held so far."""
    samples = [0]

    def watch() -> None:
        with suppress(psutil.Error):  # It has ended.
            while True:
                samples.append(process.memory_info().rss)
                sleep(0.02)

    threading.Thread(target=watch, daemon=True).start()
    return lambda: max(samples)
