"""ImageNet networks, from centred pixels to feature maps. Names follow timm's, so that its weights load."""

from functools import partial

import keras
import numpy as np

from ssd_tf.model.backend import Tensor
from ssd_tf.model.layers import ConvBlock, L2Normalisation

MEAN = 255 * np.array([0.485, 0.456, 0.406])
DEVIATION = 255 * np.array([0.229, 0.224, 0.225])
# One number for all three colours: the first convolution absorbs the rest of the normalisation, and
# a scalar subtraction costs an int8 runtime almost nothing.
PIXEL_CENTRE = 114.0

# (filters, kernel, stride) of the plain convolutions down to stride 8.
_V4_PLAIN = {
    "stem": (32, 3, 2),
    "blocks_0_0": (32, 3, 2),
    "blocks_0_1": (32, 1, 1),
    "blocks_1_0": (96, 3, 2),
    "blocks_1_1": (64, 1, 1),
}
# Each stage's width, then (first depthwise kernel, expansion, middle depthwise kernel) a block; 0 is none.
_V4_BOTTLENECKS = {
    2: (96, [(5, 192, 5), *[(0, 192, 3)] * 4, (3, 384, 0)]),
    3: (128, [(3, 576, 3), (5, 512, 5), (0, 512, 5), (0, 384, 5), (0, 512, 3), (0, 512, 3)]),
}
# (width, blocks, stride) of each stage after the first.
_V2_STAGES = [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
# Each stage's width, and where its convolutions stand in torchvision's list of layers.
_VGG_STAGES = [(64, (0, 2)), (128, (5, 7)), (256, (10, 12, 14)), (512, (17, 19, 21)), (512, (24, 26, 28))]


def mobilenet_v4(pixels: Tensor, rate: float) -> list[Tensor]:
    """MobileNetV4-conv-small (Qin et al., 2024), at strides 8, 16 and 32."""
    block = partial(ConvBlock, rate=rate)
    features = pixels
    for name, shape in _V4_PLAIN.items():
        features = block(*shape, name=f"backbone_{name}")(features)
    stride_8, stage_ends = features, []
    for stage, (width, bottlenecks) in _V4_BOTTLENECKS.items():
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


def mobilenet_v2(pixels: Tensor, rate: float) -> list[Tensor]:
    """MobileNetV2 (Sandler et al., 2018): the last expansion at strides 8 and 16, and the final layer."""
    block = partial(ConvBlock, activation="relu6", rate=rate)
    features = block(32, 3, 2, name="backbone_stem")(pixels)
    features = block(None, 3, name="backbone_blocks_0_0_conv_dw")(features)
    features = block(16, activation=None, name="backbone_blocks_0_0_conv_pw")(features)
    before_strides = []
    for stage, (width, blocks, stride) in enumerate(_V2_STAGES, start=1):
        for index in range(blocks):
            name, shortcut = f"backbone_blocks_{stage}_{index}", features
            features = block(6 * features.shape[-1], name=f"{name}_conv_pw")(features)
            if stride == 2 and not index:
                before_strides.append(features)
            features = block(None, 3, 1 if index else stride, name=f"{name}_conv_dw")(features)
            features = block(width, activation=None, name=f"{name}_conv_pwl")(features)
            if index:
                features = keras.layers.Add(name=f"{name}_add")([shortcut, features])
    return [*before_strides[-2:], block(1280, name="backbone_head")(features)]


def vgg16(pixels: Tensor, rate: float) -> list[Tensor]:
    """VGG16 as SSD alters it: the normalised conv4_3 at stride 8, and fc7 at stride 16."""
    block = partial(ConvBlock, norm=False, rate=rate)
    features, stage_ends = pixels, []
    for stage, (width, positions) in enumerate(_VGG_STAGES, start=1):
        for position in positions:
            # The first kernel is divided by the pixels' deviation; this keeps its pace of learning.
            pace = rate if position else rate / float(DEVIATION.mean())
            features = block(width, 3, rate=pace, name=f"backbone_features_{position}")(features)
        stage_ends.append(features)
        window, stride = (3, 1) if stage == 5 else (2, 2)
        features = keras.layers.MaxPooling2D(window, stride, "same", name=f"pool{stage}")(features)
    features = block(1024, 3, dilation=6, name="backbone_pre_logits_fc1")(features)
    features = block(1024, name="backbone_pre_logits_fc2")(features)
    return [L2Normalisation(name="conv4_3_norm")(stage_ends[3]), features]


BACKBONES = {"mobilenet_v4": mobilenet_v4, "mobilenet_v2": mobilenet_v2, "vgg16": vgg16}
