"""Where a new model's weights come from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from ssd_tf.config import Config
from ssd_tf.data.classes import class_key
from ssd_tf.errors import UserError
from ssd_tf.lite.shipped import SHIPPED_WEIGHTS
from ssd_tf.model import imagenet
from ssd_tf.model.layers import ConvBlock
from ssd_tf.model.loading import load_model
from ssd_tf.model.priors import cell_shapes
from ssd_tf.model.ssd import SSD
from ssd_tf.training.start import WEIGHTS_FILE, kind_of_start


def initialised(classes: Sequence[str], config: Config) -> SSD:
    """A model with the weights that `config.train.init` names."""
    init = config.train.init
    model = SSD(classes, config.adapted_to_init())
    match kind_of_start(init):
        case "imagenet":
            imagenet.load_imagenet(model.blocks("backbone"), imagenet.download(config.model.backbone))
        case "backbone folder":
            imagenet.load_imagenet(model.blocks("backbone"), Path(init, WEIGHTS_FILE))
        case "voc":
            copy_weights(load_model(SHIPPED_WEIGHTS), model)
        case "own model":
            copy_weights(load_model(init), model)
    return model


def copy_weights(source: SSD, target: SSD) -> None:
    """Copies each block that has the same name and shape, and the scores of classes with the same name."""
    if source.config.model.backbone != target.config.model.backbone or not source.blocks("backbone"):
        raise UserError(
            f"The model {target.config.train.init} does not have a {target.config.model.backbone} backbone; "
            "use the config that it was trained with, or --init imagenet."
        )
    known = {block.name: block.values() for block in source.blocks()}
    old_columns, new_columns = _score_columns(source), _score_columns(target)
    comparable = source.config.loss.background == target.config.loss.background
    shared = {
        new: old_columns.index(key)
        for new, key in enumerate(new_columns)
        if comparable and key in old_columns
    }
    for block in target.blocks():
        old, new = known.get(block.name, {}), block.values()
        if old and block.name.startswith("logits"):
            old = {name: _by_class(value, len(old_columns)) for name, value in old.items()}
            new = {name: _by_class(value, len(new_columns)) for name, value in new.items()}
            if old["kernel"].shape[:-1] == new["kernel"].shape[:-1]:
                for name, value in new.items():
                    value[..., list(shared)] = old[name][..., list(shared.values())]
                    block.assign(**{name: value.reshape(*value.shape[:-2], -1)})
        elif old and old["kernel"].shape == new["kernel"].shape:
            block.assign(**old)
            if block.name.startswith("offsets"):
                _keep_boxes(block, source, target)
    if source.config.model.backbone == "vgg16":
        target.get_layer("conv4_3_norm").set_weights(source.get_layer("conv4_3_norm").get_weights())


def _keep_boxes(offsets: ConvBlock, source: SSD, target: SSD) -> None:
    """Makes a block that was copied from `source` predict the same boxes from `target`'s priors.

    A network sees pixels, but priors are shares of the image, so another input size changes them too.
    """
    level = int(offsets.name.rpartition("_")[2])

    def pixels(model: SSD) -> np.ndarray:
        shapes = cell_shapes(model.config.priors, len(model.blocks("offsets")))[level]
        return np.array(shapes) * model.config.model.image_size

    ratio = pixels(source) / pixels(target)  # [priors a cell, 2]
    old, new = source.config.priors.variances, target.config.priors.variances
    gain = np.hstack([ratio * old[0] / new[0], np.full_like(ratio, old[1] / new[1])]).ravel()
    shift = np.hstack([0 * ratio, np.log(ratio) / new[1]]).ravel()
    values = offsets.values()
    offsets.assign(kernel=values["kernel"] * gain, bias=values["bias"] * gain + shift)


def _score_columns(model: SSD) -> list[str | None]:
    return [*[None] * model.config.loss.background, *map(class_key, model.classes)]


def _by_class(weights: np.ndarray, classes: int) -> np.ndarray:
    return weights.reshape(*weights.shape[:-1], -1, classes)


def float32_copy(model: SSD, **settings: Any) -> SSD:
    """The same weights with no optimiser or mixed precision, under changed `settings`."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        config = model.config.updated(settings, "The export").to_dict()
        copy = SSD.from_config(_in_float32(model.get_config()) | {"config": config})
        for layer in copy.layers:
            if layer.weights:
                layer.set_weights(model.get_layer(layer.name).get_weights())
    except ValueError:
        if "image_size" not in settings:
            raise
        raise UserError(
            f"This model's layers do not fit an input of {settings['image_size']}; export it at the "
            f"{model.config.model.image_size} that it was trained at."
        ) from None
    finally:
        keras.config.set_dtype_policy(policy)
    for block in copy.blocks("offsets"):
        _keep_boxes(block, model, copy)
    return copy


def _in_float32(config: Any) -> Any:
    """A user's backbone carries its own precision in its serialised layers."""
    if isinstance(config, dict):
        if config.get("class_name") == "DTypePolicy":
            return "float32"
        return {key: _in_float32(value) for key, value in config.items()}
    return [_in_float32(value) for value in config] if isinstance(config, list) else config
