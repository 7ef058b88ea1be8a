"""Samples a process's memory."""

import threading
from collections.abc import Callable
from contextlib import suppress
from time import sleep

import psutil


def watch_memory(process: psutil.Process) -> Callable[[], int]:
    """Starts sampling, and gives a function for the most bytes that the process has held so far."""
    samples = [0]

    def sample() -> None:
        with suppress(psutil.Error):  # It has ended.
            samples.append(process.memory_info().rss)

    def watch() -> None:
        while process.is_running():
            sample()
            sleep(0.02)

    def peak() -> int:
        sample()
        return max(samples)

    threading.Thread(target=watch, daemon=True).start()
    return peak
