"""Random changes to a batch, made inside the training step so that they run on the accelerator."""

import math

import numpy as np
from keras import ops

from ssd_tf.config import AugmentConfig
from ssd_tf.model.backbones import MEAN, PIXEL_CENTRE
from ssd_tf.model.backend import Tensor
from ssd_tf.training.adaptation import SteadyAugment
from ssd_tf.training.crops import TRIALS, paper_windows
from ssd_tf.training.dice import Dice
from ssd_tf.training.warp import Placement, warp_images, warp_objects

LEAST_VISIBLE = 0.3
# Labellers often skip what the frame cuts off, and crops teach the opposite. So from a steady camera,
# this share of photos keeps its frame, and an object with less than this showing counts neither way.
STEADY_UNCROPPED, STEADY_VISIBLE = 0.5, 0.8
MOSAIC_SHRINK = 0.7
SHIFT = 0.1
_LUMA = np.tile(np.array([[0.299], [0.587], [0.114]], np.float32), (1, 3))
_TURN = np.array([[0, 1, -1], [-1, 0, 1], [1, -1, 0]], np.float32) / np.float32(math.sqrt(3))


def augment(
    images: Tensor,
    objects: dict[str, Tensor],
    config: AugmentConfig,
    size: int,
    seed: int = 0,
    step: Tensor = 0,
    early: Tensor = True,
) -> tuple[Tensor, dict[str, Tensor]]:
    """[B, H, W, 3] images from 0 to 255 and their padded objects -> float [B, size, size, 3] and theirs.

    Once the run is no longer `early`, the photos look more like real ones.
    """
    photos = ops.shape(images)[0]
    if config.recipe == "none":
        return ops.image.resize(ops.cast(images, "float32"), (size, size)), objects
    if config.recipe == "paper":
        return _as_published(images, objects, config, size, Dice(photos, seed, step, 4 * TRIALS + 16))
    dice = Dice(photos, seed, step)
    rows, columns = _placements(dice, photos, config, early)
    images = _recolour(warp_images(images, rows, columns, size, PIXEL_CENTRE), dice, config.colour)
    least_counted = STEADY_VISIBLE if isinstance(config, SteadyAugment) else 0.0
    return images, warp_objects(objects, rows, columns, LEAST_VISIBLE, least_counted)


def _as_published(
    images: Tensor, objects: dict[str, Tensor], config: AugmentConfig, size: int, dice: Dice
) -> tuple[Tensor, dict[str, Tensor]]:
    """Colour distortion, zoom-out onto the mean colour, a crop, and a mirror."""
    images = _recolour(ops.cast(images, "float32") - PIXEL_CENTRE, dice, config.colour)
    windows, labels = paper_windows(dice, objects["boxes"], objects["labels"])
    left, top, right, bottom = ops.unstack(windows, 4, -1)
    mirrored = ops.logical_and(dice.uniform() < 0.5, config.mirror)
    left, right = ops.where(mirrored, right, left), ops.where(mirrored, left, right)
    own = ops.arange(ops.shape(images)[0], dtype="int32")
    rows, columns = (
        Placement([first / (first - last)] * 2, [1 / (last - first)] * 2, ops.ones_like(first), own)
        for first, last in ((top, bottom), (left, right))
    )
    mean = MEAN.astype(np.float32)
    images = warp_images(images - mean, rows, columns, size, 0.0) + mean
    return images, warp_objects(objects | {"labels": labels}, rows, columns, 0.0)


def _placements(
    dice: Dice, photos: Tensor, config: AugmentConfig, early: Tensor
) -> tuple[Placement, Placement]:
    """The first photos of the batch, the share `config.mosaic`, are joined with each other in fours."""
    index = ops.arange(photos, dtype="int32")
    joined_count = ops.cast(ops.cast(photos, "float32") * config.mosaic, "int32")
    joined = ops.logical_and(index < joined_count, early)
    scale = dice.log_uniform(*config.scale) * ops.where(joined, MOSAIC_SHRINK, 1.0)
    steady = isinstance(config, SteadyAugment)
    uncropped = dice.uniform() < ops.where(early, STEADY_UNCROPPED, 1.0) if steady else False

    def along(neighbour: int, horizontal: bool) -> Placement:
        partner = ops.where(joined, ops.mod(index + neighbour, ops.maximum(joined_count, 1)), index)
        split = ops.where(joined, dice.uniform(0.3, 0.7), 1.0)
        # A column holds two photos, already scaled in height; its width must follow that scale.
        scales = scale, ops.take(scale, partner) if horizontal else scale
        starts, lengths = [], []
        for low, high, length in zip((0.0, split), (split, 1.0), scales, strict=True):
            length = length * ops.sqrt(dice.log_uniform(1 / config.aspect, config.aspect))
            start = dice.uniform(low, high - length) + dice.uniform(-SHIFT, SHIFT) * (high - low)
            start, length = ops.where(uncropped, 0.0, start), ops.where(uncropped, 1.0, length)
            if horizontal and config.mirror:
                mirrored = dice.uniform() < 0.5
                start, length = (
                    ops.where(mirrored, start + length, start),
                    ops.where(mirrored, -length, length),
                )
            starts.append(start)
            lengths.append(length)
        return Placement(starts, lengths, split, partner)

    return along(1, horizontal=False), along(2, horizontal=True)


def _recolour(centred: Tensor, dice: Dice, strength: float) -> Tensor:
    """Changes saturation, hue, contrast and brightness with one matrix a photo; gives 0 to 255."""

    def factor(most: float) -> Tensor:
        return dice.log_uniform(most**-strength, most**strength)[:, None, None]

    hue = dice.uniform(-0.2 * strength, 0.2 * strength)[:, None, None]
    chroma = ops.matmul(
        np.eye(3, dtype=np.float32) - _LUMA, ops.cos(hue) * np.eye(3, dtype=np.float32) + ops.sin(hue) * _TURN
    )
    brightness = factor(1.35)
    matrix = brightness * factor(1.35) * (factor(1.6) * chroma + _LUMA)
    _, height, width, _ = ops.shape(centred)
    # Eight pixels at a time, because a matrix product only three wide leaves the CPU's vectors empty.
    group = math.gcd((centred.shape[1] or 1) * (centred.shape[2] or 1), 8)
    wide = ops.reshape(
        np.eye(group, dtype=np.float32)[:, None, :, None] * matrix[:, None, :, None],
        (-1, 3 * group, 3 * group),
    )
    pixels = ops.matmul(ops.reshape(centred, (-1, height * width // group, 3 * group)), wide)
    return ops.reshape(ops.clip(pixels + brightness * PIXEL_CENTRE, 0.0, 255.0), (-1, height, width, 3))
