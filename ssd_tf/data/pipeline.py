"""Examples into padded batches, as NumPy arrays or as a tf.data pipeline."""

import itertools
import math
import os
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ssd_tf.data.cache import PhotoCache
from ssd_tf.data.records import Batch, Example
from ssd_tf.errors import UserError

MIN_SLOTS = 8


def bucket(count: int) -> int:
    """Box slots for `count` boxes. Few distinct sizes mean few compilations of the training step."""
    return max(MIN_SLOTS, 1 << (max(count, 1) - 1).bit_length())


def pad_objects(examples: Sequence[Example]) -> dict[str, np.ndarray]:
    shape = len(examples), bucket(max(len(example.labels) for example in examples))
    boxes = np.zeros((*shape, 4), np.float32)
    labels = np.full(shape, -1, np.int32)
    ignored = np.zeros(shape, bool)
    for row, example in enumerate(examples):
        count = len(example.labels)
        boxes[row, :count] = example.boxes
        labels[row, :count] = example.labels
        ignored[row, :count] = example.ignored
    return {"boxes": boxes, "labels": labels, "ignored": ignored}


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
        objects = pad_objects([self.photos.examples[index] for index in indices])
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

        batch = self.batch_size if self.shuffle else None
        side = self.photos.size

        def load(indices: np.ndarray) -> tuple[np.ndarray, ...]:
            images, objects = self._batch(indices.tolist())
            return images, objects["boxes"], objects["labels"], objects["ignored"]

        def order(_: Any) -> Any:
            indices = tf.ensure_shape(tf.numpy_function(self._next_order, [], tf.int64), [None])
            return tf.data.Dataset.from_tensor_slices(indices).batch(self.batch_size)

        def tensors(indices: Any) -> Any:
            types = tf.uint8, tf.float32, tf.int32, tf.bool
            images, boxes, labels, ignored = tf.numpy_function(load, [indices], types)
            return tf.ensure_shape(images, (batch, side, side, 3)), {
                "boxes": tf.ensure_shape(boxes, (batch, None, 4)),
                "labels": tf.ensure_shape(labels, (batch, None)),
                "ignored": tf.ensure_shape(ignored, (batch, None)),
            }

        # Not from_generator: it retunes malloc for the whole process, the training step included.
        # These functions have no branches, so AutoGraph has nothing to convert.
        plain = tf.autograph.experimental.do_not_convert
        dataset = tf.data.Dataset.range(1).flat_map(plain(order)).map(plain(tensors))
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(self.steps))
        return (dataset.repeat() if repeat else dataset).prefetch(2)
