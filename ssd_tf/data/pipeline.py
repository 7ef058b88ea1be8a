"""Examples into padded batches, as NumPy arrays or as a tf.data pipeline."""

import itertools
import math
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ssd_tf.data.cache import PhotoCache
from ssd_tf.data.python_calls import call_numpy
from ssd_tf.data.records import Batch
from ssd_tf.errors import UserError

MIN_SLOTS = 8


def bucket(count: int) -> int:
    """Box slots for `count` boxes. Few distinct sizes mean few compilations of the training step."""
    return max(MIN_SLOTS, 1 << (max(count, 1) - 1).bit_length())


def pad_objects(photos: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> dict[str, np.ndarray]:
    """Stacks each photo's (boxes, labels, ignored)."""
    shape = len(photos), bucket(max(len(labels) for _, labels, _ in photos))
    padded = {
        "boxes": np.zeros((*shape, 4), np.float32),
        "labels": np.full(shape, -1, np.int32),
        "ignored": np.zeros(shape, bool),
    }
    for row, arrays in enumerate(photos):
        for target, values in zip(padded.values(), arrays, strict=True):
            target[row, : len(values)] = values
    return padded


def assemble(
    make: Callable[..., tuple[np.ndarray, ...]], inputs: list[Any], rows: int | None, size: int
) -> Any:
    """A batch of tensors, from a NumPy function that gives images, boxes, labels and ignored."""
    import tensorflow as tf

    images, boxes, labels, ignored = call_numpy(make, inputs, (tf.uint8, tf.float32, tf.int32, tf.bool))
    return tf.ensure_shape(images, (rows, size, size, 3)), {
        "boxes": tf.ensure_shape(boxes, (rows, None, 4)),
        "labels": tf.ensure_shape(labels, (rows, None)),
        "ignored": tf.ensure_shape(ignored, (rows, None)),
    }


class Batcher:
    def __init__(self, photos: PhotoCache, batch_size: int, shuffle: bool, seed: int) -> None:
        if batch_size < 1:
            raise UserError(f"The batch size is {batch_size}; give 1 or more.")
        self.photos = photos
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.seed = seed
        self.steps = math.ceil(len(photos) / batch_size)
        self._epochs = itertools.count()
        self._pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 16))

    def epoch(self) -> Iterator[Batch]:
        order = self._next_order()
        for start in range(0, len(order), self.batch_size):
            yield self._batch(order[start : start + self.batch_size].tolist())

    def _next_order(self) -> np.ndarray:
        order = np.arange(len(self.photos), dtype=np.int64)
        if not self.shuffle:
            return order
        order = np.random.default_rng([self.seed, next(self._epochs)]).permutation(order)
        return np.resize(order, self.steps * self.batch_size)

    def _batch(self, indices: list[int]) -> Batch:
        cached = all(index in self.photos for index in indices)
        loaded = list(map(self._load, indices) if cached else self._pool.map(self._load, indices))
        examples = [self.photos.examples[index] for index in indices]
        objects = pad_objects([(example.boxes, example.labels, example.ignored) for example in examples])
        images = np.empty((len(indices), self.photos.size, self.photos.size, 3), np.uint8)
        for row, image in enumerate(loaded):
            images[row] = 0 if image is None else image
            if image is None:
                objects["labels"][row] = -1
        return images, objects

    def _load(self, index: int) -> np.ndarray | None:
        try:
            return self.photos[index]
        except UserError as error:
            # It passed the checks, so it changed since; that must not end a long run.
            warnings.warn(f"{error} A blank photo with no objects takes its place.", stacklevel=1)
            return None

    def dataset(self, repeat: bool) -> Any:
        import tensorflow as tf

        def load(indices: np.ndarray) -> tuple[np.ndarray, ...]:
            images, objects = self._batch(indices.tolist())
            return images, *objects.values()

        def order(_: Any) -> Any:
            indices = tf.ensure_shape(call_numpy(self._next_order, [], tf.int64), [None])
            return tf.data.Dataset.from_tensor_slices(indices).batch(self.batch_size)

        def tensors(indices: Any) -> Any:
            return assemble(load, [indices], self.batch_size if self.shuffle else None, self.photos.size)

        # Not from_generator: it retunes malloc for the whole process, the training step included.
        # These functions have no branches, so AutoGraph has nothing to convert.
        plain = tf.autograph.experimental.do_not_convert
        dataset = tf.data.Dataset.range(1).flat_map(plain(order)).map(plain(tensors))
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(self.steps))
        return (dataset.repeat() if repeat else dataset).prefetch(2)
