"""MobileNetV4-conv-small (Qin et al., 2024). Layer names follow timm's, so that its weights load."""

from functools import partial

import keras

from ssd_tf.model.backend import Tensor
from ssd_tf.model.layers import ConvBlock

# (filters, kernel, stride) of the plain convolutions down to stride 8.
_PLAIN = {
    "stem": (32, 3, 2),
    "blocks_0_0": (32, 3, 2),
    "blocks_0_1": (32, 1, 1),
    "blocks_1_0": (96, 3, 2),
    "blocks_1_1": (64, 1, 1),
}
# Each stage's width, then (first depthwise kernel, expansion, middle depthwise kernel) a block; 0 is none.
_BOTTLENECKS = {
    2: (96, [(5, 192, 5), *[(0, 192, 3)] * 4, (3, 384, 0)]),
    3: (128, [(3, 576, 3), (5, 512, 5), (0, 512, 5), (0, 384, 5), (0, 512, 3), (0, 512, 3)]),
}


def mobilenet_v4(pixels: Tensor, rate: float) -> list[Tensor]:
    """Feature maps at strides 8, 16 and 32."""
    block = partial(ConvBlock, rate=rate)
    features = pixels
    for name, shape in _PLAIN.items():
        features = block(*shape, name=f"backbone_{name}")(features)
    stride_8, stage_ends = features, []
    for stage, (width, bottlenecks) in _BOTTLENECKS.items():
        for index, (first, expansion, middle) in enumerate(bottlenecks):
            name, shortcut = f"backbone_blocks_{stage}_{index}", features
            if first:
                features = block(None, first, activation=None, name=f"{name}_dw_start")(features)
            features = block(expansion, name=f"{name}_pw_exp")(features)
            if middle:
                features = block(None, middle, 1 if index else 2, name=f"{name}_dw_mid")(features)
            features = block(width, activation=None, name=f"{name}_pw_proj")(features)
            if index:
                features = keras.layers.Add(name=f"{name}_add")([shortcut, features])
        stage_ends.append(features)
    return [stride_8, stage_ends[0], block(960, name="backbone_blocks_4_0")(features)]
