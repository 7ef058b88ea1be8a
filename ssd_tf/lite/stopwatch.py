"""Time spent in each stage of a run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter


class Stopwatch:
    """Running totals, so that memory stays flat."""

    def __init__(self) -> None:
        self._totals: dict[str, tuple[float, int]] = {}
        self._lock = threading.Lock()

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = perf_counter()
        yield
        with self._lock:
            seconds, count = self._totals.get(stage, (0.0, 0))
            self._totals[stage] = (seconds + perf_counter() - start, count + 1)

    def mean_ms(self) -> dict[str, float]:
        return {stage: 1000 * seconds / count for stage, (seconds, count) in self._totals.items()}
