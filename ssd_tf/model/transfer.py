"""Where a new model's weights come from."""

from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

from ssd_tf.config import Config
from ssd_tf.data.classes import class_key
from ssd_tf.errors import UserError
from ssd_tf.model import imagenet
from ssd_tf.model.loading import load_model
from ssd_tf.model.ssd import SSD

SHIPPED_MODEL = Path(__file__).parents[1] / "pretrained" / "edge320_voc.keras"


def initialised(classes: Sequence[str], config: Config) -> SSD:
    """A model with the weights that `config.train.init` names."""
    init = config.train.init
    if init == "none":
        # Random weights have nothing worth protecting.
        return SSD(classes, config.updated({"backbone_rate": 1.0, "frozen_blocks": 0}))
    model = SSD(classes, config)
    if init == "imagenet":
        imagenet.load_imagenet(model.blocks("backbone"), imagenet.download(config.model.backbone))
    elif (Path(init) / imagenet.WEIGHTS_FILE).is_file():
        imagenet.load_imagenet(model.blocks("backbone"), Path(init) / imagenet.WEIGHTS_FILE)
    elif init == "voc" or Path(init).exists():
        copy_weights(load_model(SHIPPED_MODEL if init == "voc" else init), model)
    else:
        raise UserError(f"{init} does not exist; start from voc, imagenet, none, a run or a .keras file.")
    return model


def copy_weights(source: SSD, target: SSD) -> None:
    """Copies each block that has the same name and shape, and the scores of classes with the same name."""
    if source.config.model.backbone != target.config.model.backbone:
        raise UserError(
            f"{target.config.train.init} has a {source.config.model.backbone} backbone and this config a "
            f"{target.config.model.backbone}; use the same config, or --init imagenet."
        )
    known = {block.name: block.values() for block in source.blocks()}
    old_ids = {class_key(name): index for index, name in enumerate(source.classes)}
    shared = {new: old_ids[key] for new, key in enumerate(map(class_key, target.classes)) if key in old_ids}
    for block in target.blocks():
        old, new = known.get(block.name, {}), block.values()
        if old and block.name.startswith("logits"):
            old = {name: _by_class(value, len(source.classes)) for name, value in old.items()}
            new = {name: _by_class(value, len(target.classes)) for name, value in new.items()}
            if old["kernel"].shape[:-1] == new["kernel"].shape[:-1]:
                for name, value in new.items():
                    value[..., list(shared)] = old[name][..., list(shared.values())]
                    block.assign(**{name: value.reshape(*value.shape[:-2], -1)})
        elif old and old["kernel"].shape == new["kernel"].shape:
            block.assign(**old)


def _by_class(weights: np.ndarray, classes: int) -> np.ndarray:
    return weights.reshape(*weights.shape[:-1], -1, classes)


def without_optimizer(model: SSD) -> keras.Model:
    """A copy that saves at a quarter of the size."""
    copy = SSD.from_config(model.get_config())
    copy.set_weights(model.get_weights())
    return copy
