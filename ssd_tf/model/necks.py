"""From a backbone's feature maps to the maps that predict."""

import keras

from ssd_tf.model.backend import Tensor
from ssd_tf.model.layers import ConvBlock, Upsample, separable


def pyramid(maps: list[Tensor], width: int) -> list[Tensor]:
    """Passes meaning down from stride 32 to 8 and detail back up, and adds a map at stride 64."""

    def add(name: str, *features: Tensor) -> Tensor:
        return keras.layers.Add(name=f"neck_add_{name}")(list(features))

    fine, middle, coarse = maps
    coarse = ConvBlock(width, name="neck_lateral_32")(coarse)
    middle = ConvBlock(width, name="neck_lateral_16")(middle)
    middle = separable(add("16", middle, Upsample(name="neck_up_16")(coarse)), width, 5, "neck_16")
    narrowed = Upsample(name="neck_up_8")(ConvBlock(width // 2, name="neck_narrow")(middle))
    fine = add("8", ConvBlock(width // 2, name="neck_lateral_8")(fine), narrowed)
    coarse = separable(add("32", coarse, separable(middle, width, 5, "neck_down", 2)), width, 5, "neck_32")
    return [fine, middle, coarse, separable(coarse, width, 5, "neck_64", 2)]


def extra_blocks(maps: list[Tensor], count: int) -> list[Tensor]:
    """The paper's: a 1x1 and a shrinking convolution for each further map, until there are `count`."""
    maps = list(maps)
    for index in range(count - len(maps)):
        width, side = 256 if index else 512, maps[-1].shape[1]
        # (kernel, stride, padding): SSD300 ends 5, 3, 1 without padding, and SSD512 ends 2, 1 with a 4x4.
        kernel, stride, padding = {5: (3, 1, 0), 3: (3, 1, 0), 2: (4, 1, 1)}.get(side, (3, 2, 1))
        features = ConvBlock(width // 2, norm=False, name=f"extra_{index}_1")(maps[-1])
        maps.append(
            ConvBlock(width, kernel, stride, norm=False, padding=padding, name=f"extra_{index}_2")(features)
        )
    return maps


def lite_extra_blocks(maps: list[Tensor], count: int) -> list[Tensor]:
    """SSDLite's: the same with a depthwise convolution of stride 2."""
    maps = list(maps)
    for index in range(count - len(maps)):
        width = (512, 256, 256, 128)[min(index, 3)]
        features = ConvBlock(width // 2, activation="relu6", name=f"extra_{index}_1")(maps[-1])
        features = ConvBlock(None, 3, 2, "relu6", name=f"extra_{index}_2")(features)
        maps.append(ConvBlock(width, activation="relu6", name=f"extra_{index}_3")(features))
    return maps
