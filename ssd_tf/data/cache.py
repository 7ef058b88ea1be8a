"""Resized photos kept between epochs, in a bounded amount of memory."""

import tempfile
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import IO

import numpy as np

from ssd_tf.data.records import Example
from ssd_tf.lite.images import resize

TRAINING_BUDGET = 1_100_000_000  # bytes: 3,580 photos at 320 px
OTHER_BUDGET = 320_000_000
# Photos with this many times the input's pixels are slow to decode, and smaller as raw input than as files.
_LARGE = 8


class PhotoCache:
    """Keeps photos in memory up to `budget` bytes. Past that, large ones go to a temporary file."""

    def __init__(self, examples: Sequence[Example], size: int, budget: int) -> None:
        self.examples = examples
        self.size = size
        self._photo_bytes = size * size * 3
        room = budget // self._photo_bytes
        # Holding a sliver of a huge set would cost the whole budget and save next to nothing.
        self._room = room if len(examples) <= 8 * room else 0
        self._memory: dict[int, np.ndarray] = {}
        self._offsets: dict[int, int] = {}
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self.examples)

    def __contains__(self, index: int) -> bool:
        return index in self._memory or index in self._offsets

    def __getitem__(self, index: int) -> np.ndarray:
        """A read-only uint8 [size, size, 3] photo."""
        if index in self._memory:
            return self._memory[index]
        if self._file and index in self._offsets:
            with self._lock:
                self._file.seek(self._offsets[index])
                data = self._file.read(self._photo_bytes)
            return np.frombuffer(data, np.uint8).reshape(self.size, self.size, 3)
        example = self.examples[index]
        image = resize(example.load((self.size, self.size)), self.size, self.size)
        image.flags.writeable = False
        with self._lock:
            if len(self._memory) < self._room:
                self._memory[index] = image
            elif example.width * example.height >= _LARGE * self.size**2:
                with suppress(OSError):  # a full disk only makes later epochs slower
                    self._spill(index, image)
        return image

    def _spill(self, index: int, image: np.ndarray) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        offset = self._file.seek(len(self._offsets) * self._photo_bytes)
        if index not in self._offsets and self._file.write(image.tobytes()) == self._photo_bytes:
            self._offsets[index] = offset
