"""Random numbers for augmentation."""

import math

from keras import ops

from ssd_tf.model.backend import Tensor, seeded_uniform


class Dice:
    """Random numbers, one a photo, that depend only on a seed and the step, so that runs repeat."""

    def __init__(self, photos: Tensor, seed: int, step: Tensor, throws: int = 32) -> None:
        self._table = seeded_uniform((throws, photos), seed, step)
        self._used = 0

    def uniform(self, low: Tensor = 0.0, high: Tensor = 1.0) -> Tensor:
        return low + (high - low) * self.several(1)[0]

    def log_uniform(self, low: float, high: float) -> Tensor:
        return ops.exp(self.uniform(math.log(low), math.log(high)))

    def several(self, count: int) -> Tensor:
        """[count, photos], from 0 to 1."""
        self._used += count
        assert self._used <= self._table.shape[0]
        return self._table[self._used - count : self._used]
