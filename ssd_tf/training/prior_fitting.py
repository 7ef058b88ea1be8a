"""Chooses prior sizes for a data set."""

import dataclasses

import numpy as np
from keras import ops

from ssd_tf.config import Config
from ssd_tf.data.records import Split
from ssd_tf.model.boxes import centres_and_sizes, iou
from ssd_tf.model.network import build_network
from ssd_tf.model.priors import cell_shapes, cell_steps

_CANDIDATES = np.geomspace(0.02, 1.1, 36).round(3).tolist()
_OBJECTS = 2000


def fit_priors(config: Config, split: Split) -> Config:
    """`config` with the prior sizes that overlap the split's objects best, every class counting alike."""
    boxes = np.concatenate([example.boxes[~example.ignored] for example in split.examples])
    labels = np.concatenate([example.labels[~example.ignored] for example in split.examples])
    if not len(boxes):
        return config.updated({"fit": False})
    rng = np.random.default_rng(0)
    weights = 1 / np.bincount(labels)[labels]
    centres, sides = centres_and_sizes(boxes[rng.choice(len(boxes), _OBJECTS, p=weights / weights.sum())])
    # Augmentation rescales objects, and new photos will differ too.
    halves = sides / 2 * np.exp(rng.uniform(-0.4, 0.4, (_OBJECTS, 1)))
    objects = np.concatenate([-halves, halves], 1)[:, None]

    priors = config.priors
    cells = build_network(config, 1)[1]["priors"]._keras_history.operation.cells
    # Only the nearest cell of each map matters, so priors are placed relative to the object.
    shifts = [step / 2 - centres % step for step in cell_steps(priors, cells, config.model.image_size)]

    def coverage(sizes: list[float]) -> float:
        levels = cell_shapes(dataclasses.replace(priors, sizes=tuple(sizes), scale_range=None), len(cells))
        nearest = [
            np.concatenate([shift[:, None] - np.array(shapes) / 2, shift[:, None] + np.array(shapes) / 2], -1)
            for shift, shapes in zip(shifts, levels, strict=True)
        ]
        return float(ops.mean(ops.max(iou(objects, np.concatenate(nearest, 1)), axis=1)))

    sizes = list(priors.sizes_in_force)
    for level in [*range(len(sizes))] * 2:
        low, high = [0, *sizes][level], [*sizes, 2][level + 1]
        options = [sizes[level], *(size for size in _CANDIDATES if low < size < high)]
        sizes = max(([*sizes[:level], size, *sizes[level + 1 :]] for size in options), key=coverage)
    return config.updated({"sizes": [round(size, 3) for size in sizes], "scale_range": None, "fit": False})
