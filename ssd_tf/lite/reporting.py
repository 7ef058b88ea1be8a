"""Results as lines on standard output."""

import errno
import json
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TextIO

from ssd_tf.errors import UserError
from ssd_tf.lite.stream import Result


class ReaderGone(Exception):
    """Whatever was reading standard output has closed it, as `head` does. That ends a run normally."""


def _standard_output() -> AbstractContextManager[TextIO]:
    """A handle of our own, unless Python code has redirected the output.

    Python flushes `sys.stdout` as it exits, so a line left in that by a stalled or closed pipe would
    make it hang or print a traceback.
    """
    original = sys.__stdout__
    if original is None or sys.stdout is not original:
        return nullcontext(sys.stdout)
    return open(original.fileno(), "w", encoding=original.encoding, errors="replace", closefd=False)


def print_line(line: str) -> None:
    try:
        with _standard_output() as output:
            output.write(line + "\n")
    except OSError as error:
        if error.errno in (errno.EPIPE, errno.EINVAL):  # The second is Windows's word for it.
            raise ReaderGone from None
        raise UserError(f"cannot write to standard output ({error.strerror}); free some space.") from None


def print_json(result: Result) -> None:
    frame = result.frame
    record: dict[str, Any] = {"frame": result.index}
    if frame.path:
        record["path"] = str(frame.path)
    if frame.time is not None:
        record["time"] = round(frame.time, 3)
    record |= {"width": frame.size[0], "height": frame.size[1], "detections": result.detections.to_json()}
    print_line(json.dumps(record))


def describe(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {label}" for label, count in counts.items()) or "nothing"


class CountPrinter:
    """A line for each photo; for a video or camera, a line whenever the counts change."""

    def __init__(self) -> None:
        self._previous: dict[str, int] | None = None

    def __call__(self, result: Result) -> None:
        counts = result.detections.counts()
        if result.frame.path or counts != self._previous:
            print_line(f"{result.frame.path or f'frame {result.index}'}: {describe(counts)}")
        self._previous = counts
