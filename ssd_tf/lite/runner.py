"""Runs a stream into its outputs until it ends or is told to stop."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import islice
from time import perf_counter, sleep
from typing import TYPE_CHECKING

from ssd_tf.lite.handoff import Handoff, Worker
from ssd_tf.lite.preview import VIEWER_FPS
from ssd_tf.lite.reporting import ReaderGone
from ssd_tf.lite.saving import Saver
from ssd_tf.lite.stream import Output, Result, Stream

if TYPE_CHECKING:
    from ssd_tf.lite.window import Window

GRACE = 1.0  # Seconds to wait, once told to stop, for a frame that is stuck behind a stalled pipe.


class Runner:
    """A context manager: leaving it finishes the files and frees the source.

    Capture, detection and each saver have a thread. The main one is left for signals and the window.
    """

    def __init__(self, stream: Stream):
        self.stream = stream
        self.outputs: list[Output] = []  # Called between detections, so each must be quick.
        self.cleanup = ExitStack()
        self.interrupted = False
        self.frames = 0
        self._first_time = self._last_time = 0.0

    def __enter__(self) -> "Runner":
        self.cleanup.enter_context(self._catching_signals())
        self.cleanup.callback(self.stream.close)  # After the savers, since a dead camera is slow to close.
        return self

    def __exit__(self, *_: object) -> None:
        self.stream.stop()
        self.cleanup.close()

    def add_saver(self, saver: Saver) -> None:
        """A saver gets every frame of a file, and as many of a live source's as it can keep up with."""
        handoff: Handoff[Result] = Handoff(newest_only=self.stream.source.live)

        def save() -> None:
            try:
                with closing(saver):
                    for result in handoff:
                        with self.stream.stopwatch.timing(saver.stage):
                            saver.write(result)
            finally:
                handoff.close()
                self.stream.stop()

        self.cleanup.callback(Worker(save, saver.stage).finish)
        self.cleanup.callback(handoff.close)
        self.outputs.append(handoff.put)

    def run(self, max_frames: int | None = None, window: "Window | None" = None, paced: bool = False) -> None:
        """With `paced`, a file plays at its own frame rate instead of as fast as it can."""
        detection = Worker(lambda: self._detect(max_frames, paced), "detection")
        while detection.is_alive() and self._attend(window):
            detection.join(1 / VIEWER_FPS)
        self.stream.stop()
        detection.finish(GRACE)

    def linger(self, window: "Window") -> None:
        """Keeps the last picture up until the user closes it."""
        while self._attend(window):
            sleep(1 / VIEWER_FPS)

    @property
    def fps(self) -> float:
        elapsed = self._last_time - self._first_time
        return (self.frames - 1) / elapsed if elapsed else 0.0

    def _attend(self, window: "Window | None") -> bool:
        """Refreshes the window, and tells whether the user wants the run to go on."""
        if window:
            window.refresh()
        return not self.interrupted and (window is None or window.is_open)

    def _detect(self, max_frames: int | None, paced: bool) -> None:
        with closing(self.stream.results()) as results, suppress(ReaderGone):
            for result in islice(results, max_frames):
                with self.stream.stopwatch.timing("report"):
                    for output in self.outputs:
                        output(result)
                self._last_time = perf_counter()
                self._first_time = self._first_time or self._last_time
                self.frames += 1
                if paced:
                    due = self._first_time + self.frames / self.stream.source.fps
                    self.stream.stopped.wait(max(0, due - perf_counter()))

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """Ctrl-C, SIGTERM and a closed terminal only set a flag, so that no file is cut off half written."""

        def interrupt(*_: object) -> None:
            self.interrupted = True

        names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
        with ExitStack() as handlers:
            for number in (getattr(signal, name) for name in names if hasattr(signal, name)):
                if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                    handlers.callback(signal.signal, number, signal.signal(number, interrupt))
            yield
