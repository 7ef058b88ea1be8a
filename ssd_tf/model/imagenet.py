"""ImageNet weights for the backbones, from timm's files on Hugging Face or in a folder."""

import logging
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from ssd_tf.errors import UserError
from ssd_tf.model.layers import ConvBlock
from ssd_tf.model.network import PIXEL_CENTRE

REPOSITORIES = {"mobilenet_v4": "timm/mobilenetv4_conv_small.e2400_r224_in1k"}
WEIGHTS_FILE = "model.safetensors"
MEAN = 255 * np.array([0.485, 0.456, 0.406])
DEVIATION = 255 * np.array([0.229, 0.224, 0.225])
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
    except (KeyError, ValueError, SafetensorError):
        raise UserError(
            f"{path} does not hold this backbone's weights; use the {WEIGHTS_FILE} of one of "
            f"{', '.join(REPOSITORIES.values())}."
        ) from None
    _absorb_normalisation(blocks[0])


def _block_values(name: str, tensors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    convolution, norm = ("conv_stem", "bn1") if name == "stem" else (f"{name}_conv", f"{name}_bn")
    if f"{norm}_weight" not in tensors:
        norm += "1"
    kernel = tensors[f"{convolution}_weight"]
    depthwise = kernel.shape[1] == 1
    values = {ours: tensors[f"{norm}_{theirs}"] for ours, theirs in _NORM_NAMES.items()}
    return values | {"kernel": kernel.transpose((2, 3, 0, 1) if depthwise else (2, 3, 1, 0))}


def _absorb_normalisation(stem: ConvBlock) -> None:
    """Makes the first block take pixel - PIXEL_CENTRE in place of (pixel - MEAN) / DEVIATION.

    Only the colour of the padding changes, from ImageNet's mean to a grey close to it. The kernel keeps
    its size, which decides how fast Adam changes it; the normalisation's statistics grow instead.
    """
    values, growth = stem.values(), DEVIATION.mean()
    kernel = values["kernel"] * (growth / DEVIATION)[:, None]
    shift = np.einsum("hwio,i->o", kernel, MEAN - PIXEL_CENTRE)
    variance = (values["variance"] + 1e-5) * growth**2 - 1e-5
    stem.assign(kernel=kernel, mean=values["mean"] * growth + shift, variance=variance)
