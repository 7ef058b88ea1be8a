"""Passing frames from one thread to the next."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

Item = TypeVar("Item")
Made = TypeVar("Made")

DECODERS = min(4, os.cpu_count() or 1)


def map_ahead(function: Callable[[Item], Made], items: Iterable[Item]) -> Generator[Made, None, None]:
    """`map` on several threads, in order. It works only a few items ahead, so memory stays flat."""
    waiting: deque[Future[Made]] = deque()
    with ThreadPoolExecutor(DECODERS) as pool:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > DECODERS:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


class Handoff(Generic[Item]):
    """A short queue that either end can close. With `newest_only`, a new item replaces the waiting one."""

    DEPTH = 2  # Enough to even out the stages; more would only hold frames in memory.

    def __init__(self, newest_only: bool):
        self._items: deque[Item] = deque(maxlen=1 if newest_only else None)
        self._changed = threading.Condition()
        self._closed = False

    def put(self, item: Item) -> bool:
        """Waits for room. False means that the queue is closed, and the item was not taken."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or len(self._items) < self.DEPTH)
            if not self._closed:
                self._items.append(item)
                self._changed.notify_all()
            return not self._closed

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def __iter__(self) -> Iterator[Item]:
        """Yields items until the queue is both closed and empty."""
        while True:
            with self._changed:
                # With a timeout, because on Windows Ctrl-C cannot interrupt a wait without one.
                while not (self._items or self._closed):
                    self._changed.wait(0.5)
                if not self._items:
                    return
                item = self._items.popleft()
                self._changed.notify_all()
            yield item


class Worker(threading.Thread):
    """Runs `work` at once, and keeps what it raises for whoever calls `finish`."""

    def __init__(self, work: Callable[[], object], name: str):
        super().__init__(name=name, daemon=True)
        self._work = work
        self._error: Exception | None = None
        self.start()

    def run(self) -> None:
        try:
            self._work()
        except Exception as error:
            self._error = error

    def finish(self, timeout: float | None = None) -> None:
        """Waits for the work to end, and raises its error if it had one."""
        self.join(timeout)
        error, self._error = self._error, None
        if error:
            raise error
