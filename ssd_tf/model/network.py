"""Assembles backbone, neck and heads into the graph of an SSD."""

import math

import keras
import numpy as np

from ssd_tf.config import Config
from ssd_tf.errors import UserError
from ssd_tf.model.backbones import BACKBONES, PIXEL_CENTRE
from ssd_tf.model.backend import Tensor
from ssd_tf.model.layers import ConvBlock, separable
from ssd_tf.model.necks import extra_blocks, lite_extra_blocks, pyramid
from ssd_tf.model.priors import Priors, cell_shapes

STARTING_SCORE = 0.01


def build_network(
    config: Config, class_count: int, backbone: keras.Model | None = None
) -> tuple[Tensor, dict[str, Tensor]]:
    """RGB images from 0 to 255 -> "offsets" [B, P, 4], "logits" [B, P, C] and "priors" [B, P, 4]."""
    size, style = config.model.image_size, config.model.style
    images = keras.Input((size, size, 3), name="images")
    if backbone is None:
        maps = BACKBONES[config.model.backbone](images - PIXEL_CENTRE, config.train.backbone_rate)
    else:
        maps = keras.tree.flatten(backbone(images))
    maps = _neck(maps, config)

    unlikely = [math.log(STARTING_SCORE / (1 - STARTING_SCORE))] * class_count
    class_biases = [0.0, *unlikely] if config.loss.background else unlikely
    offsets, logits = [], []
    for level, (features, shapes) in enumerate(zip(maps, cell_shapes(config.priors, len(maps)), strict=True)):
        for depth in range(2 if style == "edge" else 0):
            features = separable(features, features.shape[-1], 5 if level else 3, f"head_{level}_{depth}")
        offsets.append(_predict(features, style, len(shapes), [0.0] * 4, f"offsets_{level}"))
        logits.append(_predict(features, style, len(shapes), class_biases, f"logits_{level}"))
    # Offsets and logits stay separate tensors, so that each gets its own int8 range.
    return images, {
        "offsets": keras.layers.Concatenate(1, name="offsets")(offsets),
        "logits": keras.layers.Concatenate(1, name="logits")(logits),
        "priors": Priors(config.priors, size, name="priors")(maps),
    }


def _neck(maps: list[Tensor], config: Config) -> list[Tensor]:
    size, sides = config.model.image_size, [features.shape[1] for features in maps]
    if any(len(features.shape) != 4 for features in maps):
        raise UserError("The backbone must give feature maps, of rank 4; leave out its pooling and top.")
    if config.model.style == "ssd":
        return extra_blocks(maps, len(config.priors.ratios))
    if config.model.style == "ssdlite":
        return lite_extra_blocks(maps[-2:], len(config.priors.ratios))
    if size % 32:
        raise UserError(f"model.image_size is {size}; give a multiple of 32, such as {size // 32 * 32}.")
    if sides != [size // 8, size // 16, size // 32]:
        raise UserError(
            f"The edge style needs maps at strides 8, 16 and 32, and this backbone's have {sides} cells "
            "a side; set model.style to ssd."
        )
    return pyramid(maps, config.model.width)


def _predict(features: Tensor, style: str, priors_a_cell: int, biases: list[float], name: str) -> Tensor:
    """[B, H, W, C] -> [B, H * W * priors_a_cell, len(biases)], starting close to `biases` everywhere."""
    if style == "ssdlite":
        features = ConvBlock(None, 3, activation="relu6", name=f"head_{name}")(features)
    block = ConvBlock(
        priors_a_cell * len(biases), 3 if style == "ssd" else 1, activation=None, norm=False, name=name
    )
    predictions = block(features)
    block.assign(kernel=0.1 * block.values()["kernel"], bias=np.tile(biases, priors_a_cell))
    return keras.layers.Reshape((-1, len(biases)), name=f"{name}_rows")(predictions)
