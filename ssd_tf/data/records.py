"""The one record type that every reader ends in, and a named list of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ssd_tf.data.photos import Photo, open_bytes
from ssd_tf.lite.images import load_image

if TYPE_CHECKING:
    from ssd_tf.data.cache import PhotoCache

Batch = tuple[np.ndarray, dict[str, np.ndarray]]


@dataclass(eq=False, slots=True)
class Example:
    """One photo and its objects."""

    photo: Photo
    width: int  # of the upright photo, in pixels
    height: int
    boxes: np.ndarray  # float32 [N, 4]: x1, y1, x2, y2 from 0 to 1 on the upright photo
    labels: np.ndarray  # int32 [N]: indices into the data set's classes
    ignored: np.ndarray  # bool [N]: difficult objects and crowds, which count neither way
    crowd: np.ndarray  # bool [N]: those ignored boxes that are regions holding many objects
    fingerprint: int = 0  # of the photo's content

    @property
    def name(self) -> str:
        return self.photo.name

    @property
    def pixel_boxes(self) -> np.ndarray:
        return self.boxes * np.array([self.width, self.height] * 2, np.float64)

    def load(self, at_least: tuple[int, int] | None = None) -> np.ndarray:
        """The upright uint8 RGB photo; see `load_image` for `at_least`."""
        with open_bytes(self.photo) as stream:
            return load_image(stream, at_least)


@dataclass(eq=False)
class Split:
    """The photos used for one purpose."""

    examples: Sequence[Example] = field(repr=False)
    classes: list[str]
    name: str = "all"
    training: bool = False
    _cache: "PhotoCache | None" = field(default=None, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.examples)

    def batches(
        self,
        batch_size: int,
        size: int = 320,
        *,
        shuffle: bool | None = None,
        seed: int = 0,
        repeat: bool = False,
    ) -> Any:
        """A `tf.data.Dataset` of (uint8 images [B, size, size, 3], {"boxes", "labels", "ignored"}).

        Objects are padded to 8, 16, 32... slots with label -1, and never cut. A training split is
        shuffled anew each epoch, and its last batch is topped up with other photos. Any other split
        gives each photo once, in order. `shuffle` picks either behaviour; `repeat` never ends.
        """
        from ssd_tf.data.pipeline import Batcher

        shuffle = self.training if shuffle is None else shuffle
        return Batcher(self.photos(size), batch_size, shuffle, seed).dataset(repeat)

    def numpy_batches(
        self, batch_size: int, size: int = 320, *, shuffle: bool | None = None, seed: int = 0
    ) -> Iterator[Batch]:
        """One epoch of the same batches as NumPy arrays, without TensorFlow."""
        from ssd_tf.data.pipeline import Batcher

        shuffle = self.training if shuffle is None else shuffle
        return Batcher(self.photos(size), batch_size, shuffle, seed).epoch()

    def photos(self, size: int) -> "PhotoCache":
        """The photos at size x size, by index. Each is decoded once, as far as the cache's budget goes."""
        from ssd_tf.data.cache import OTHER_BUDGET, TRAINING_BUDGET, PhotoCache

        if self._cache is None or self._cache.size != size:
            self._cache = PhotoCache(self.examples, size, TRAINING_BUDGET if self.training else OTHER_BUDGET)
        return self._cache
