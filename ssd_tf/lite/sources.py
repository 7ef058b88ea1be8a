"""Where frames come from: photos, a video, or something live that may drop out and come back."""

import logging
import os
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import cv2

from ssd_tf.errors import UserError
from ssd_tf.lite import cameras
from ssd_tf.lite.cameras import Connection, OpenCvConnection, Size
from ssd_tf.lite.frames import ArrayFrame, Frame, PhotoFrame
from ssd_tf.lite.images import PHOTO_SUFFIXES, find_photos

log = logging.getLogger(__name__)

FIRST_RETRY, SLOWEST_RETRY = 0.25, 8.0  # seconds
USB_NUMBERS = range(10)  # A Pi 5 gives the first eight to its own hardware.

SourceName = str | os.PathLike[str] | int | None
Frames = Generator[Frame | UserError, None, None]


class Source(ABC):
    name: str  # Safe to show: it never holds a password.
    live = False
    fps = 1.0  # The pace at which it is meant to be watched.

    @abstractmethod
    def frames(self, stopped: threading.Event) -> Frames:
        """Yields each frame, or the error for a photo that is unreadable. Closing it frees the device."""


class Photos(Source):
    def __init__(self, places: Sequence[Path]):
        self.name = ", ".join(map(str, places))
        self.paths: list[Path] = []
        for place in places:
            if not place.exists():
                raise UserError(f"{place} does not exist; give a photo or a folder of photos.")
            found = find_photos(place) if place.is_dir() else [place]
            if not found:
                raise UserError(f"{place} holds no photos; give a folder with JPEG or PNG files in it.")
            self.paths += found

    def frames(self, stopped: threading.Event) -> Frames:
        for path in self.paths:
            try:
                yield PhotoFrame(path)
            except UserError as error:
                yield error


class Video(Source):
    def __init__(self, name: str, connection: OpenCvConnection):
        self.name = name
        self._connection = connection
        stated_fps = connection.capture.get(cv2.CAP_PROP_FPS)
        self.fps = stated_fps if 0 < stated_fps <= 1000 else 25.0
        self._first = connection.read()
        if self._first is None:
            connection.close()
            raise UserError(f"{name} cannot be read as a video; give an MP4, MKV, AVI or similar file.")

    def frames(self, stopped: threading.Event) -> Frames:
        capture, count = self._connection.capture, 0
        frame, self._first = self._first, None
        with closing(self._connection):
            while frame:
                frame.time = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 or count / self.fps
                yield frame
                count += 1
                frame = self._connection.read()
            stated = capture.get(cv2.CAP_PROP_FRAME_COUNT)
        if count < 0.9 * stated - 1:  # Some containers only estimate their length.
            log.warning(
                "%s ended after %d of about %d frames; it may be cut short.", self.name, count, stated
            )


class Live(Source):
    """A camera or stream. It must answer at first; if it is lost later, it is tried again for ever."""

    live = True
    fps = 15.0

    def __init__(
        self, name: str, connect: Callable[[], Connection], cure: str, connection: Connection | None = None
    ):
        self.name = name
        self._connect = connect
        self._connection = connection or connect()
        self._first = self._connection.read()
        if self._first is None:
            self._connection.close()
            raise UserError(f"{name} gives no picture; {cure}.")

    def frames(self, stopped: threading.Event) -> Frames:
        frame, self._first = self._first, None
        try:
            while frame:
                yield frame
                frame = self._connection.read() or self._reconnect(stopped)
        finally:
            self._connection.close()

    def _reconnect(self, stopped: threading.Event) -> ArrayFrame | None:
        if not stopped.is_set():
            log.warning("Lost %s; reconnecting.", self.name)
        delay = FIRST_RETRY
        while True:
            self._connection.close()  # Before waiting, so that a replugged camera gets its number back.
            if stopped.wait(delay):
                return None
            self._connection = self._connect()
            if frame := self._connection.read():
                log.warning("Reconnected to %s.", self.name)
                return frame
            delay = min(2 * delay, SLOWEST_RETRY)


def open_source(source: SourceName = None, resolution: Size | None = None) -> Source:
    """Opens a camera number, `picamera[:N]`, a URL, a device, a video, a photo or a folder.

    None finds a camera. `resolution` is the frame size to ask of one.
    """
    if source is None:
        return _find_camera(resolution)
    text = str(source)
    if isinstance(source, str | int):
        if text.isdecimal() and len(text) <= 3:
            return _usb_camera(int(text), resolution)
        if match := re.fullmatch(r"picamera(?::(\d))?", text):
            return _pi_camera(int(match[1] or 0), resolution)
        if re.match(r"\w{2,}://", text):
            return _network_source(text)
    path = Path(text)
    if not text or not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on an overlong name)
        name = "the source" if re.search(r"[@=]", text) or not text else text  # Perhaps a mistyped URL.
        raise UserError(
            f"{name} does not exist; give a video, a photo, a folder, a camera's number or a URL "
            "such as rtsp://camera/stream."
        )
    if path.is_char_device():
        return _usb_camera(text, resolution)
    if path.is_dir() or path.suffix.lower() in PHOTO_SUFFIXES:
        return Photos([path])
    return Video(text, cameras.connect_ffmpeg(str(path.absolute())))  # FFmpeg reads `a:b.mp4` as a URL.


def public_name(url: str) -> str:
    """A URL's scheme, host and port. Cameras take passwords before the host, in the path and in the query."""
    match = re.fullmatch(r"(\w+://)(?:[^?=]*@)?((?:[\w.-]+|\[[\w:]+\])(?::\d+)?)(?:[/?][^@]*)?", url)
    return match[1] + match[2] if match else f"the {url.partition(':')[0]} stream"


def _network_source(url: str) -> Source:
    connect = partial(cameras.connect_ffmpeg, url)
    connection = connect()
    if url.lower().startswith(("http", "file")) and connection.capture.get(cv2.CAP_PROP_FRAME_COUNT) > 1:
        return Video(public_name(url), connection)  # It has a length, so it is a file on a web server.
    return Live(public_name(url), connect, "check its address, user name and password", connection)


def _usb_camera(device: int | str, resolution: Size | None) -> Source:
    cure = "check that it is plugged in, free, and allowed to this user"
    return Live(f"camera {device}", partial(cameras.connect_usb, device, resolution), cure)


def _pi_camera(number: int, resolution: Size | None) -> Source:
    cure = "check that `rpicam-hello --list-cameras` shows it and that no other program is using it"
    return Live(f"Pi camera {number}", partial(cameras.PiCameraConnection, number, resolution), cure)


def _find_camera(resolution: Size | None) -> Source:
    problem = UserError(
        "found no camera; plug one in (a Pi camera needs picamera2, and an environment made with "
        "--system-site-packages), or name a video, photo, folder or URL with --source."
    )
    try:
        if find_spec("picamera2") and (numbers := cameras.pi_camera_numbers()):
            return _pi_camera(numbers[0], resolution)
    except UserError as error:
        problem = error
    for number in USB_NUMBERS:
        try:
            return _usb_camera(number, resolution)
        except UserError:
            continue
    raise problem
