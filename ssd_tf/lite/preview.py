"""The latest result, for viewers. Detection only leaves it here; they draw it in their own threads."""

import threading
from collections import deque
from time import monotonic
from typing import Any

from ssd_tf.lite.files import encode_photo
from ssd_tf.lite.stream import Result

VIEWER_FPS = 30  # No viewer is shown more pictures a second than this.
STALE_AFTER = 3.0  # Seconds without a frame before viewers are told that the picture is old.


class Preview:
    def __init__(self, source_name: str):
        self.source_name = source_name
        self.latest: Result | None = None
        self._arrivals: deque[float] = deque(maxlen=30)
        self._changed = threading.Condition()
        self._encoding = threading.Lock()
        self._encoded: tuple[Result | None, bytes] = (None, b"")

    def publish(self, result: Result) -> None:
        with self._changed:
            now = monotonic()
            if self._arrivals and now - self._arrivals[-1] >= STALE_AFTER:
                self._arrivals.clear()  # An outage is no part of the frame rate.
            self.latest = result
            self._arrivals.append(now)
            self._changed.notify_all()

    def wait(self, seen: Result | None, timeout: float) -> Result | None:
        """The latest result, as soon as that is not `seen` or the time is up."""
        with self._changed:
            self._changed.wait_for(lambda: self.latest is not seen, timeout)
            return self.latest

    def jpeg(self, result: Result) -> bytes:
        """The annotated frame, encoded once for all who ask for it."""
        with self._encoding:
            if self._encoded[0] is not result:
                self._encoded = (result, encode_photo(result.annotated(), ".jpg", quality=80))
            return self._encoded[1]

    def status(self) -> dict[str, Any]:
        with self._changed:
            latest, arrivals = self.latest, list(self._arrivals)
        span = arrivals[-1] - arrivals[0] if arrivals else 0
        fresh = latest is not None and monotonic() - arrivals[-1] < STALE_AFTER
        return {
            "source": self.source_name,
            "receiving": fresh,
            "frame": latest.index if latest else None,
            "fps": round((len(arrivals) - 1) / span, 1) if fresh and span else 0,
            "counts": latest.detections.counts() if latest and fresh else {},
        }
