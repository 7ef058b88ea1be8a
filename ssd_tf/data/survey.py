"""Counts of what a split holds, and how its objects' sizes suit a model."""

import math
from dataclasses import dataclass

import numpy as np

from ssd_tf.config import Config
from ssd_tf.data.records import Split

LEAST_PIXELS = 8  # about one cell of the finest feature map
EASY_PIXELS = 16
_WORRYING_SHARE = 0.1
_LARGEST_INPUT = 2048


@dataclass(frozen=True)
class ClassCount:
    boxes: int
    ignored: int  # of those, difficult objects and crowds
    photos: int


def count_classes(split: Split) -> dict[str, ClassCount]:
    table = np.zeros((len(split.classes), 3), int)
    for example in split.examples:
        np.add.at(table[:, 0], example.labels, 1)
        np.add.at(table[:, 1], example.labels, example.ignored)
        table[example.labels, 2] += 1
    return {name: ClassCount(*row) for name, row in zip(split.classes, table.tolist(), strict=True)}


def object_sides(split: Split) -> np.ndarray:
    """For each object that is trained on, the side of a square of its area, from 0 to 1."""
    boxes = np.concatenate([example.boxes[~example.ignored] for example in split.examples])
    return np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))


def count_by_prior(sides: np.ndarray, config: Config) -> dict[str, int]:
    """Objects by the prior size nearest to theirs, in pixels of the model's input."""
    size, priors = config.model.image_size, np.sort(config.priors.sizes_in_force)
    # Below this, an object fills less than half of the smallest prior even when it is centred in it.
    least = priors[0] / math.sqrt(2)
    counts = np.histogram(sides, [0, least, *np.sqrt(priors[:-1] * priors[1:]), np.inf])[0]
    names = [f"under {least * size:.0f} px", *(f"near the {prior * size:.0f} px prior" for prior in priors)]
    return dict(zip(names, counts.tolist(), strict=True))


def size_advice(sides: np.ndarray, config: Config) -> str | None:
    """A sentence, if many objects are too small for the model's input."""
    size = config.model.image_size
    tiny = int((sides * size < LEAST_PIXELS).sum())
    if not tiny or tiny < _WORRYING_SHARE * len(sides):
        return None
    small = float(np.quantile(sides, _WORRYING_SHARE, method="lower"))
    fitting = math.ceil(round(EASY_PIXELS / small) / 32) * 32
    if fitting <= _LARGEST_INPUT:
        cure = f"`--set image_size={fitting}` would make nine in ten at least {EASY_PIXELS} px"
    else:
        cure = f"they need an input size of {fitting:,}, so cut each photo into tiles or move closer"
    return f"{tiny:,} of {len(sides):,} objects are under {LEAST_PIXELS} px at input size {size}; {cure}."
