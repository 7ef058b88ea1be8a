"""Suits the augmentation to how much the training objects vary in size."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ssd_tf.config import AugmentConfig
from ssd_tf.data.records import Example, Split
from ssd_tf.data.survey import object_sides

# The deviation of log size within a class, under which objects count as keeping to one size.
STEADY_SPREAD = 0.2
LEAST_OBJECTS = 50
GENTLE: dict[str, Any] = {"scale": (0.85, 1.3), "aspect": 1.15, "mosaic": 0.0}


class SteadyAugment(AugmentConfig):
    """For a microscope or a fixed camera, where the frame's edge carries meaning too."""


def suited_augmentation(config: AugmentConfig, examples: Sequence[Example]) -> AugmentConfig:
    """Under a microscope or a fixed camera, size tells classes apart, and strong zoom would erase that."""
    untouched = all(getattr(config, key) == getattr(AugmentConfig, key) for key in GENTLE)
    if not (config.adapt and untouched) or sum((~each.ignored).sum() for each in examples) < LEAST_OBJECTS:
        return config
    sizes = np.log(np.maximum(object_sides(Split(examples, [])), 1e-6))
    labels = np.concatenate([each.labels[~each.ignored] for each in examples])
    class_means = np.bincount(labels, sizes) / np.maximum(np.bincount(labels), 1)
    steady = np.std(sizes - class_means[labels]) < STEADY_SPREAD
    return SteadyAugment(**asdict(config) | GENTLE) if steady else config
