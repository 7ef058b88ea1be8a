"""Detection on a source's frames, while another thread captures the next."""

import atexit
import logging
import threading
from collections.abc import Callable, Collection, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ssd_tf.errors import UserError
from ssd_tf.lite.detections import Detections
from ssd_tf.lite.frames import Frame
from ssd_tf.lite.handoff import Handoff, Worker, map_ahead
from ssd_tf.lite.sources import Frames, Photos, Source
from ssd_tf.lite.stopwatch import Stopwatch

if TYPE_CHECKING:
    from ssd_tf.lite.detector import BaseDetector

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Result:
    index: int  # Counts the frames detected on, from 0.
    frame: Frame
    detections: Detections

    def annotated(self) -> np.ndarray:
        from ssd_tf.lite.drawing import draw  # Loads FreeType, which a run with no pictures never needs.

        return draw(self.frame.rgb(), self.detections)


Output = Callable[[Result], object]


class Stream:
    """Gives every frame of a file in order, and always the newest frame of a live source."""

    def __init__(self, detector: "BaseDetector", source: Source, classes: Collection[str] | None = None):
        self.source = source
        self.stopwatch = Stopwatch()
        self.stopped = threading.Event()
        self._detector = detector
        self._classes = classes
        self._capturing: Worker | None = None
        self._handoff: Handoff[tuple[Frame, np.ndarray | None] | UserError] = Handoff(source.live)

    def stop(self) -> None:
        """Ends `results` soon, from any thread."""
        self.stopped.set()
        self._handoff.close()

    def close(self) -> None:
        """Stops, and waits until the source is free. A silent camera takes until its timeout."""
        self.stop()
        try:
            if self._capturing:
                self._capturing.finish()
        finally:
            atexit.unregister(self.close)

    def results(self) -> Generator[Result, None, None]:
        """An unreadable photo does not hold up the others, but is an error once they are done."""
        self._capturing = Worker(self._capture, "capture")
        atexit.register(self.close)  # Python aborts if it exits while a thread is inside OpenCV.
        unreadable: list[UserError] = []
        try:
            index = 0
            for item in self._handoff:
                if self.stopped.is_set():
                    break
                if isinstance(item, UserError):
                    unreadable.append(item)
                    continue
                yield Result(index, item[0], self._detect(*item))
                index += 1
            if unreadable:
                raise unreadable.pop()
        finally:
            for error in unreadable:
                log.warning("Skipped: %s", error)
            self.close()

    def _detect(self, frame: Frame, resized: np.ndarray | None) -> Detections:
        resized = self._resize(frame) if resized is None else resized
        with self.stopwatch.timing("detect"):
            detections = self._detector.detect_resized(resized, frame.size)
            return detections.only(self._classes) if self._classes else detections

    def _resize(self, frame: Frame) -> np.ndarray:
        with self.stopwatch.timing("resize"):
            return frame.resized(self._detector.input_size)

    def _capture(self) -> None:
        with closing(self._handoff), closing(self._frames()) as frames:
            # A video comes decoded; photos are decoded as they are resized, which takes most of their time.
            each = map_ahead if isinstance(self.source, Photos) else map
            for item in each(self._prepare, frames):
                if not self._handoff.put(item):
                    return

    def _frames(self) -> Frames:
        with closing(self.source.frames(self.stopped)) as frames:
            while True:
                with self.stopwatch.timing("capture"):
                    frame = next(frames, None)
                if frame is None:
                    return
                yield frame

    def _prepare(self, frame: Frame | UserError) -> tuple[Frame, np.ndarray | None] | UserError:
        if isinstance(frame, UserError):
            return frame
        if self.source.live:  # Only read here: a thread that falls behind a stream makes it lag.
            return frame, None
        try:
            return frame, self._resize(frame)
        except UserError as error:  # A photo with a sound header and broken pixels.
            return error
