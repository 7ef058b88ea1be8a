"""The detector, as one functional Keras model."""

import os
import types
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from ssd_tf.config import DEFAULT_PRESET, AugmentConfig, Config, load_config
from ssd_tf.errors import UserError
from ssd_tf.model.backend import ON_TENSORFLOW, Tensor, call_on_any_batch, replica_place
from ssd_tf.model.layers import ConvBlock
from ssd_tf.model.losses import DetectionLoss
from ssd_tf.model.network import build_network
from ssd_tf.model.postprocess import Postprocess
from ssd_tf.stored import FORMAT_VERSION, model_config
from ssd_tf.training.augment import augment
from ssd_tf.training.optimizer import PLANNED, exempt_from_decay, inner, make_optimizer

# With no cap in the config, the Keras model reports this many; an exported file follows the data.
OPEN_CAP = 1000
# Mosaics and crops teach scale and context but look like no real photo, so a run ends with fewer.
EARLY_UNTIL = 0.85


@keras.saving.register_keras_serializable("ssd_tf")
class SSD(keras.Model):
    """Takes RGB images from 0 to 255.

    `fit` and `evaluate` take batches of (images, {"boxes": [B, N, 4], "labels": [B, N]}) of any image
    size. Boxes are x1, y1, x2, y2 from 0 to 1, a label of -1 is padding, and an optional "ignored"
    [B, N] marks objects that count neither way. `predict` gives detections, as `Postprocess`
    describes; calling the model gives its raw "offsets", "logits" and "priors".

    The constructor leaves the weights random. `from_preset` is the usual way in.
    """

    def __init__(
        self,
        classes: Sequence[str],
        config: Config | None = None,
        backbone: keras.Model | None = None,
        name: str = "ssd",
    ) -> None:
        config = config or Config()
        if isinstance(classes, str) or not len(classes):
            raise UserError(f"classes is {classes!r}; give a list of one or more names.")
        super().__init__(*build_network(config, len(classes), backbone), name=name)
        self._classes = tuple(map(str, classes))
        self.config = config
        self._backbone_name = backbone and backbone.name
        variances, detect = config.priors.variances, config.detect
        self.detection_loss = DetectionLoss(config.loss, config.model.image_size, variances)
        self.postprocess = Postprocess(
            variances,
            detect.score_floor,
            detect.iou,
            detect.max_detections or OPEN_CAP,
            config.loss.background,
        )
        for place, block in enumerate(self.blocks("backbone")):
            block.trainable = place >= config.train.frozen_blocks
            block.frozen_statistics = config.train.statistics_are_frozen
        # XLA is several times slower on a CPU, and has neither NMS nor shapes that follow the data.
        self.supports_jit = not ON_TENSORFLOW
        self._planned_steps: int | None = None
        self.augmentation: AugmentConfig | None = None  # The config's, once suited to the training data.

    @classmethod
    def from_preset(
        cls,
        preset: str | os.PathLike[str] | Config = DEFAULT_PRESET,
        *,
        classes: Sequence[str],
        backbone: keras.Model | str | None = None,
        **settings: Any,
    ) -> "SSD":
        """A model ready to train. `settings` are config keys, such as `init="imagenet"` or `image_size=416`.

        `backbone` may be a Keras model of the user's own, from RGB images of 0 to 255 to a list of
        feature maps, finest first. It keeps its weights.
        """
        from ssd_tf.model.transfer import initialised

        config = preset if isinstance(preset, Config) else load_config(preset)
        settings = {key: os.fspath(v) if isinstance(v, os.PathLike) else v for key, v in settings.items()}
        if isinstance(backbone, keras.Model):
            return cls(classes, config.updated(settings | {"init": "none"}, "from_preset"), backbone)
        return initialised(
            classes, config.updated(settings | ({"backbone": backbone} if backbone else {}), "from_preset")
        )

    @property
    def classes(self) -> list[str]:
        return list(self._classes)

    def blocks(self, prefix: str = "") -> list[ConvBlock]:
        """The convolutions whose names start with `prefix`, from input to output."""
        return [
            layer for layer in self.layers if isinstance(layer, ConvBlock) and layer.name.startswith(prefix)
        ]

    def compile(self, optimizer: Any = None, **kwargs: Any) -> None:
        """As in Keras, with no loss to give. The config's optimiser, by name or default, gets a schedule."""
        if optimizer is None or (
            isinstance(optimizer, str) and optimizer.lower() == self.config.train.optimizer
        ):
            optimizer = make_optimizer(self, self.config.train, None)
        self._compile_arguments = types.MappingProxyType(kwargs)  # A dict would be tracked and saved.
        super().compile(optimizer, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Keras leaves this undone for a model with its own `compile`."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        if inner(self.optimizer).name == PLANNED:
            exempt_from_decay(inner(self.optimizer), self)
        self.optimizer.build(self.trainable_variables)

    def plan(self, steps: int | None, constant_rate: bool = False, continuing: bool = False) -> None:
        """Lays the learning rate and the augmentation out over a run of this many steps.

        An optimiser of the user's own is left alone, and so is one that is `continuing` its run.
        """
        if inner(self.optimizer).name == PLANNED and not (continuing and self.optimizer.built):
            optimizer = make_optimizer(self, self.config.train, None if constant_rate else steps)
            self.compile(optimizer, **self._compile_arguments)
        self._planned_steps = steps
        self.train_function = None

    def fit(
        self, x: Any = None, y: Any = None, batch_size: Any = None, epochs: int = 1, **kwargs: Any
    ) -> Any:
        """Keras's `fit`. With `validation_data` it also logs `val_ap50`, and ends by calibrating scores."""
        from ssd_tf.training.fitting import prepare_fit

        return super().fit(x, y, batch_size, epochs, **prepare_fit(self, x, batch_size, epochs, kwargs))

    def train_step(self, *args: Any) -> Any:
        *state, (images, objects) = args
        if state:  # JAX hands over the variables' values.
            with keras.StatelessScope(list(zip(self.optimizer.variables, state[0][2], strict=True))):
                step = ops.convert_to_tensor(self.optimizer.iterations)
        else:
            step = ops.convert_to_tensor(self.optimizer.iterations)
        early = step < round(EARLY_UNTIL * self._planned_steps) if self._planned_steps else True
        config, (replica, replicas) = self.config, replica_place()
        step = step * replicas + ops.cast(replica, step.dtype)
        batch = augment(
            images,
            _complete(objects),
            self.augmentation or config.augment,
            config.model.image_size,
            config.train.seed,
            step,
            early,
        )
        return super().train_step(*state, batch)

    def test_step(self, *args: Any) -> Any:
        *state, (images, objects) = args
        return super().test_step(*state, (self._fitted(images), objects))

    def predict_step(self, *args: Any) -> Any:
        *state, batch = args
        images = self._fitted(keras.utils.unpack_x_y_sample_weight(batch)[0])
        if state:
            return super().predict_step(*state, images)
        return self.postprocess(call_on_any_batch(self, images))

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        losses = [*self.detection_loss(y_pred, _complete(y)), *self.losses]
        if self.config.train.optimizer == "sgd":
            # Caffe's decay is part of the gradient, so momentum builds on it; that of Keras's SGD is not.
            squares = sum(ops.sum(ops.square(block.kernel)) for block in self.blocks() if block.trainable)
            losses.append(self.config.train.weight_decay / 2 * squares / replica_place()[1])
        return sum(losses)

    def _fitted(self, images: Tensor) -> Tensor:
        size = (self.config.model.image_size,) * 2
        images = ops.cast(images, "float32")
        return images if tuple(images.shape[1:3]) == size else ops.image.resize(images, size)

    def get_config(self) -> dict[str, Any]:
        own = self._backbone_name and keras.saving.serialize_keras_object(self.get_layer(self._backbone_name))
        return {
            "format": FORMAT_VERSION,
            "name": self.name,
            "classes": self.classes,
            "config": self.config.to_dict(),
            "backbone": own,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "SSD":
        settings = model_config(config)
        backbone = keras.saving.deserialize_keras_object(config["backbone"], custom_objects)
        return cls(config["classes"], settings, backbone, config["name"])


def _complete(objects: dict[str, Tensor]) -> dict[str, Tensor]:
    """A batch's objects with every key, the usual types, and at least one slot."""
    labels = ops.cast(objects["labels"], "int32")
    ignored = objects["ignored"] if "ignored" in objects else ops.zeros_like(labels)
    spare = [(0, 0), (0, 1)]
    return {
        "boxes": ops.pad(ops.cast(objects["boxes"], "float32"), [*spare, (0, 0)]),
        "labels": ops.pad(labels + 1, spare) - 1,
        "ignored": ops.pad(ops.cast(ignored, "int32"), spare) > 0,
    }
