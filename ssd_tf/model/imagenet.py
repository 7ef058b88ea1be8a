"""ImageNet weights for the backbones, from timm's files on Hugging Face or in a folder."""

import logging
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from ssd_tf.errors import UserError
from ssd_tf.model.backbones import DEVIATION, MEAN, PIXEL_CENTRE
from ssd_tf.model.layers import NORM_EPSILON, ConvBlock
from ssd_tf.training.start import WEIGHTS_FILE

REPOSITORIES = {
    "mobilenet_v4": "timm/mobilenetv4_conv_small.e2400_r224_in1k",
    "mobilenet_v2": "timm/mobilenetv2_100.ra_in1k",
    "vgg16": "timm/vgg16.tv_in1k",
}
_NORM_NAMES = {"scale": "weight", "bias": "bias", "mean": "running_mean", "variance": "running_var"}


def download(backbone: str) -> Path:
    from huggingface_hub import hf_hub_download

    repository = REPOSITORIES[backbone]
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(hf_hub_download(repository, WEIGHTS_FILE))
    except Exception as error:  # The hub's client raises many unrelated types.
        raise UserError(
            f"{repository} could not be fetched from Hugging Face ({type(error).__name__}); go online, or "
            f"give --init a folder that holds its {WEIGHTS_FILE}."
        ) from None


def load_imagenet(blocks: list[ConvBlock], path: Path) -> None:
    """Fills the backbone's `blocks`, given in order, from a timm weights file."""
    try:
        tensors = {name.replace(".", "_"): value for name, value in load_file(path).items()}
        for block in blocks:
            block.assign(**_block_values(block.name.removeprefix("backbone_"), tensors))
    except (KeyError, StopIteration, ValueError, SafetensorError):
        raise UserError(
            f"{path} does not hold this backbone's weights; use the {WEIGHTS_FILE} of one of "
            f"{', '.join(REPOSITORIES.values())}."
        ) from None
    _absorb_normalisation(blocks[0])


def _block_values(name: str, tensors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Blocks are named after timm's convolutions, or after the module that holds one with its norm."""
    convolution = next(key for key in (name, f"{name}_conv", f"conv_{name}") if f"{key}_weight" in tensors)
    kernel = tensors[f"{convolution}_weight"]
    if f"{convolution}_bias" in tensors:
        values = {"bias": tensors[f"{convolution}_bias"]}
    else:
        norm = _norm_after(convolution, tensors)
        values = {ours: tensors[f"{norm}_{theirs}"] for ours, theirs in _NORM_NAMES.items()}
    # SSD keeps a quarter of the channels of VGG's dense layers, and every third tap of the first.
    if name == "pre_logits_fc1":
        kernel, values = kernel[::4, :, ::3, ::3], {"bias": values["bias"][::4]}
    elif name == "pre_logits_fc2":
        kernel, values = kernel[::4, ::4], {"bias": values["bias"][::4]}
    depthwise = kernel.shape[1] == 1
    return values | {"kernel": kernel.transpose((2, 3, 0, 1) if depthwise else (2, 3, 1, 0))}


def _norm_after(convolution: str, tensors: dict[str, np.ndarray]) -> str:
    """timm numbers a module's normalisations in the order of its convolutions."""
    module, _, part = convolution.rpartition("conv")
    if f"{module}bn_weight" in tensors:
        return f"{module}bn"
    expands = f"{module}conv_pwl_weight" in tensors
    order = ["_pw", "_dw", "_pwl"] if expands else ["_dw", "_pw"] if part else [""]
    return f"{module}bn{(order if module else ['_stem', '_head']).index(part) + 1}"


def _absorb_normalisation(stem: ConvBlock) -> None:
    """Makes the first block take pixel - PIXEL_CENTRE in place of (pixel - MEAN) / DEVIATION.

    Only the colour of the padding changes, from ImageNet's mean to a grey close to it.
    """
    # Where a normalisation can take up the growth, the kernel keeps its size, and so its pace under Adam.
    values, growth = stem.values(), DEVIATION.mean() if stem.norm else 1
    kernel = values["kernel"] * (growth / DEVIATION)[:, None]
    shift = np.einsum("hwio,i->o", kernel, MEAN - PIXEL_CENTRE)
    if stem.norm:
        variance = (values["variance"] + NORM_EPSILON) * growth**2 - NORM_EPSILON
        stem.assign(kernel=kernel, mean=values["mean"] * growth + shift, variance=variance)
    else:
        stem.assign(kernel=kernel, bias=values["bias"] - shift)
