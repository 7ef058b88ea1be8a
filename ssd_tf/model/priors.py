"""Priors: the fixed boxes that predictions are offsets from."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from ssd_tf.config import Config, PriorConfig
from ssd_tf.errors import UserError
from ssd_tf.model.backend import Tensor


def cell_shapes(config: PriorConfig, maps: int) -> list[list[tuple[float, float]]]:
    """The (width, height) of each prior in one cell, for each feature map.

    The order is square, larger square, then a and 1/a for each ratio. There is a larger square only
    where `sizes` has one entry more than there are maps.
    """
    sizes = config.sizes_in_force
    counts = {len(config.ratios), len(config.steps or config.ratios)}
    if len(sizes) - maps not in (0, 1) or counts != {maps}:
        raise UserError(
            f"This model has {maps} feature maps; give priors.ratios and priors.steps {maps} entries, "
            f"and priors.sizes {maps} or {maps + 1}."
        )
    levels = []
    for level, ratios in enumerate(config.ratios):
        size = sizes[level]
        shapes = [(size, size)]
        if len(sizes) > maps:
            between = math.sqrt(size * sizes[level + 1])
            shapes.append((between, between))
        for root in map(math.sqrt, ratios):
            shapes += [(size * root, size / root), (size / root, size * root)]
        levels.append(shapes)
    return levels


def cell_steps(config: PriorConfig, cells: Sequence[int], image_size: int) -> list[float]:
    """The distance between neighbouring centres on each map, as a share of the image."""
    return [step / image_size for step in config.steps] if config.steps else [1 / count for count in cells]


def make_priors(config: PriorConfig, cells: Sequence[int], image_size: int) -> np.ndarray:
    """[P, 4] boxes for square maps with these numbers of cells a side: by map, row, column and shape."""
    levels = []
    steps = cell_steps(config, cells, image_size)
    for count, shapes, step in zip(cells, cell_shapes(config, len(cells)), steps, strict=True):
        ticks = (np.arange(count) + 0.5) * step
        centres = np.stack(np.meshgrid(ticks, ticks), -1).reshape(-1, 1, 2)
        halves = np.array(shapes) / 2
        levels.append(np.concatenate([centres - halves, centres + halves], -1).reshape(-1, 4))
    priors = np.concatenate(levels).astype(np.float32)
    return priors.clip(0, 1) if config.clip else priors


@keras.saving.register_keras_serializable("ssd_tf")
class Priors(keras.layers.Layer):
    """Feature maps -> their priors, [B, P, 4]. Once built, `boxes` holds them as a [P, 4] array."""

    def __init__(self, settings: PriorConfig, image_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32", "autocast": False})
        self.settings = settings
        self.image_size = image_size

    def build(self, input_shape: Sequence[tuple[int, ...]]) -> None:
        self.cells = tuple(shape[1] for shape in input_shape)
        self.boxes = make_priors(self.settings, self.cells, self.image_size)

    def call(self, maps: Sequence[Tensor]) -> Tensor:
        return ops.broadcast_to(self.boxes, (ops.shape(maps[0])[0], *self.boxes.shape))

    def compute_output_shape(self, input_shape: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
        return (input_shape[0][0], *self.boxes.shape)

    def get_config(self) -> dict[str, Any]:
        settings = dataclasses.asdict(self.settings)
        return super().get_config() | {"settings": settings, "image_size": self.image_size}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Priors":
        rest = dict(config)
        return cls(Config().updated({"priors": rest.pop("settings")}).priors, **rest)
