"""Assembles backbone, neck and heads into the graph of an SSD."""

import math

import keras
import numpy as np

from ssd_tf.config import Config
from ssd_tf.errors import UserError
from ssd_tf.model.backend import Tensor
from ssd_tf.model.layers import ConvBlock, Upsample, separable
from ssd_tf.model.mobilenet_v4 import mobilenet_v4
from ssd_tf.model.priors import Priors, cell_shapes

# One number for all three colours: the first convolution absorbs the rest of the normalisation, and
# a scalar subtraction costs an int8 runtime almost nothing.
PIXEL_CENTRE = 114.0
STARTING_SCORE = 0.01


def build_network(config: Config, class_count: int) -> tuple[Tensor, dict[str, Tensor]]:
    """RGB images from 0 to 255 -> "offsets" [B, P, 4], "logits" [B, P, C] and "priors" [B, P, 4]."""
    size = config.model.image_size
    if size % 32:
        raise UserError(f"model.image_size is {size}; give a multiple of 32, such as {size // 32 * 32}.")
    images = keras.Input((size, size, 3), name="images")
    pixels = keras.layers.Rescaling(1.0, -PIXEL_CENTRE, name="centre")(images)
    maps = _pyramid(*mobilenet_v4(pixels, config.train.backbone_rate), width=config.model.width)

    offsets, logits = [], []
    for level, (features, shapes) in enumerate(zip(maps, cell_shapes(config.priors, len(maps)), strict=True)):
        for depth in range(2):
            features = separable(features, features.shape[-1], 5 if level else 3, f"head_{level}_{depth}")
        offsets.append(_predict(features, len(shapes), 4, 0, f"offsets_{level}"))
        bias = math.log(STARTING_SCORE / (1 - STARTING_SCORE))
        logits.append(_predict(features, len(shapes), class_count, bias, f"logits_{level}"))
    # Offsets and logits stay separate tensors, so that each gets its own int8 range.
    return images, {
        "offsets": keras.layers.Concatenate(1, name="offsets")(offsets),
        "logits": keras.layers.Concatenate(1, name="logits")(logits),
        "priors": Priors(config.priors, size, name="priors")(maps),
    }


def _pyramid(fine: Tensor, middle: Tensor, coarse: Tensor, width: int) -> list[Tensor]:
    """Passes meaning down from stride 32 to 8 and detail back up, and adds a map at stride 64."""

    def add(name: str, *features: Tensor) -> Tensor:
        return keras.layers.Add(name=f"neck_add_{name}")(list(features))

    coarse = ConvBlock(width, name="neck_lateral_32")(coarse)
    middle = ConvBlock(width, name="neck_lateral_16")(middle)
    middle = separable(add("16", middle, Upsample(name="neck_up_16")(coarse)), width, 5, "neck_16")
    narrowed = Upsample(name="neck_up_8")(ConvBlock(width // 2, name="neck_narrow")(middle))
    fine = add("8", ConvBlock(width // 2, name="neck_lateral_8")(fine), narrowed)
    coarse = separable(add("32", coarse, separable(middle, width, 5, "neck_down", 2)), width, 5, "neck_32")
    return [fine, middle, coarse, separable(coarse, width, 5, "neck_64", 2)]


def _predict(features: Tensor, priors_a_cell: int, values: int, bias: float, name: str) -> Tensor:
    """[B, H, W, C] -> [B, H * W * priors_a_cell, values], starting close to `bias` everywhere."""
    block = ConvBlock(priors_a_cell * values, activation=None, norm=False, name=name)
    predictions = block(features)
    block.assign(kernel=0.1 * block.values()["kernel"], bias=np.full(priors_a_cell * values, bias))
    return keras.layers.Reshape((-1, values), name=f"{name}_rows")(predictions)
