"""One picture from any source. Pixels are converted only when, and at the size that, they are needed."""

import time
from abc import ABC, abstractmethod
from pathlib import Path

import cv2
import numpy as np

from ssd_tf.errors import UserError
from ssd_tf.lite.images import load_image, photo_size, resize


class Frame(ABC):
    size: tuple[int, int]  # width, height
    time: float | None = None  # Seconds: into a video, or since 1970 for a live source.
    path: Path | None = None  # Set for a photo.

    @abstractmethod
    def rgb(self) -> np.ndarray:
        """The whole picture, as uint8 [height, width, 3]."""

    @abstractmethod
    def resized(self, size: tuple[int, int]) -> np.ndarray:
        """The picture in RGB, stretched to a model's input `size`."""


class PhotoFrame(Frame):
    path: Path

    def __init__(self, path: Path):
        self.path = path
        self.size = photo_size(path)

    def rgb(self) -> np.ndarray:
        return load_image(self.path)

    def resized(self, size: tuple[int, int]) -> np.ndarray:
        return resize(load_image(self.path, at_least=size), *size)


class ArrayFrame(Frame):
    """Pixels in memory: RGB, or OpenCV's BGR, with or without a fourth channel; or grey."""

    def __init__(self, pixels: np.ndarray, bgr: bool = False, seconds: float | None = None):
        channels = {(): 1, (1,): 1, (3,): 3, (4,): 4}.get(pixels.shape[2:])
        if pixels.dtype != np.uint8 or pixels.ndim < 2 or not channels or not pixels.size:
            raise UserError(
                f"the image is {pixels.dtype} of shape {pixels.shape}; "
                "give uint8 RGB of shape (height, width, 3)."
            )
        self.size = (pixels.shape[1], pixels.shape[0])
        self.time = time.time() if seconds is None else seconds
        self._pixels = pixels
        self._conversion = {
            1: cv2.COLOR_GRAY2RGB,
            3: cv2.COLOR_BGR2RGB if bgr else None,
            4: cv2.COLOR_BGRA2RGB if bgr else cv2.COLOR_RGBA2RGB,
        }[channels]

    def rgb(self) -> np.ndarray:
        return self._to_rgb(self._pixels)

    def resized(self, size: tuple[int, int]) -> np.ndarray:
        return self._to_rgb(resize(self._pixels, *size))

    def _to_rgb(self, pixels: np.ndarray) -> np.ndarray:
        return pixels if self._conversion is None else cv2.cvtColor(pixels, self._conversion)
