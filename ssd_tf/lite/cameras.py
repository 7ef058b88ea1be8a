"""Connections that frames are read from: OpenCV for videos, streams and USB cameras, and picamera2."""

import os
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import cv2

from ssd_tf.errors import UserError
from ssd_tf.lite.frames import ArrayFrame

OPEN_TIMEOUT, READ_TIMEOUT = 10, 5  # Seconds before a silent camera counts as lost.
PI_CAMERA_WIDTH = 960

Size = tuple[int, int]


def silence_opencv() -> None:
    """OpenCV and its FFmpeg log to the terminal, and their messages quote URLs, passwords included."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # OpenCV 5 moved this function.


class Connection(ABC):
    @abstractmethod
    def read(self) -> ArrayFrame | None:
        """The next frame. None means the end, or that the connection failed or was lost."""

    @abstractmethod
    def close(self) -> None: ...


class OpenCvConnection(Connection):
    def __init__(self, capture: cv2.VideoCapture):
        self.capture = capture

    def read(self) -> ArrayFrame | None:
        received, pixels = self.capture.read()
        return ArrayFrame(pixels, bgr=True) if received else None

    def close(self) -> None:
        self.capture.release()


def connect_ffmpeg(address: str) -> OpenCvConnection:
    """Opens a video file or a stream's URL."""
    silence_opencv()
    settings = {
        cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: 1000 * OPEN_TIMEOUT,
        cv2.CAP_PROP_READ_TIMEOUT_MSEC: 1000 * READ_TIMEOUT,
        # Each decoding thread delays a stream by one frame, and competes with the model.
        cv2.CAP_PROP_N_THREADS: max(1, min(4, (os.cpu_count() or 1) // 2)),
    }
    capture = cv2.VideoCapture(address, cv2.CAP_FFMPEG, [n for pair in settings.items() for n in pair])
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # Phones store upright videos on their side.
    return OpenCvConnection(capture)


def connect_usb(device: int | str, resolution: Size | None) -> OpenCvConnection:
    """Opens a camera by its number, or by a Linux device path."""
    silence_opencv()
    capture = cv2.VideoCapture(device, cv2.CAP_ANY if isinstance(device, int) else cv2.CAP_V4L2)
    if resolution:
        # USB 2 carries only a few large frames a second unless they are compressed.
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, resolution[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, resolution[1])
    return OpenCvConnection(capture)


def import_picamera2() -> Any:
    os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:ERROR")
    try:
        from picamera2 import Picamera2
    except ImportError:
        raise UserError(
            "the Pi camera needs picamera2; run `sudo apt install python3-picamera2`, and make the "
            "Python environment with --system-site-packages."
        ) from None
    except ValueError:  # How its compiled parts refuse a NumPy that they were not built for.
        raise UserError(
            "picamera2 does not work with this environment's NumPy; "
            "run `pip install -r edge/requirements.txt`, which installs one that fits."
        ) from None
    return Picamera2


def pi_camera_numbers() -> list[int]:
    """The cameras on ribbon connectors. libcamera lists USB ones too, but cannot get RGB from them."""
    cameras = import_picamera2().global_camera_info()
    return [camera.get("Num", i) for i, camera in enumerate(cameras) if "usb" not in camera["Id"].lower()]


class PiCameraConnection(Connection):
    def __init__(self, number: int, resolution: Size | None):
        self._camera: Any = None
        try:
            self._camera = import_picamera2()(number)
            self._camera.configure(self._configuration(resolution))
            self._camera.start()
        except (RuntimeError, IndexError, OSError):  # Absent, or in use by another program.
            self.close()

    def _configuration(self, resolution: Size | None) -> Any:
        width, height = self._camera.sensor_resolution
        size = resolution or (PI_CAMERA_WIDTH, PI_CAMERA_WIDTH * height // width // 2 * 2)
        # Left to choose for a small frame, picamera2 takes a sensor mode that crops the field of view.
        sensor_mode = (max(width // 2, size[0]), max(height // 2, size[1]))
        # libcamera names formats backwards: BGR888 has red in the first byte.
        return self._camera.create_video_configuration(
            main={"size": size, "format": "BGR888"}, raw={"size": sensor_mode}
        )

    def read(self) -> ArrayFrame | None:
        if self._camera is None:
            return None
        try:
            return ArrayFrame(self._camera.capture_array("main", wait=READ_TIMEOUT))
        except (TimeoutError, RuntimeError):
            self._camera.cancel_all_and_flush()  # Or closing would wait behind the capture for ever.
            return None

    def close(self) -> None:
        camera, self._camera = self._camera, None
        if camera is not None:
            with suppress(RuntimeError, OSError):  # One whose cable came out may refuse to stop.
                camera.close()
