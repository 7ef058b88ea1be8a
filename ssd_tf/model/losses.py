"""The training loss. Shapes: B photos, N object slots, P priors, C classes."""

import dataclasses
from typing import Any, NamedTuple

import keras
from keras import ops

from ssd_tf.config import LossConfig
from ssd_tf.model.backend import Tensor, sum_over_replicas
from ssd_tf.model.boxes import centres_and_sizes, contains, decode, encode, iou
from ssd_tf.model.matching import match_by_overlap, match_task_aligned

# A little over the finest map's stride, so that every object has a prior inside it.
LEAST_SIDE_PIXELS = 10
# About the sum of one object's targets. A rare class then weighs alike in batches with and without it.
ONE_OBJECT = 3.0
# Keeps any class from weighing much over twenty times another.
DAMPING = 0.05


class Targets(NamedTuple):
    """What each prior should predict."""

    boxes: Tensor  # [B, P, 4]
    classes: Tensor  # [B, P, C], one-hot; meaningless where the quality is 0
    quality: Tensor  # [B, P]: 0 for background, up to 1
    excused: Tensor  # [B, P, C]: scores that are neither right nor wrong, unless they are the target


@keras.saving.register_keras_serializable("ssd_tf")
class DetectionLoss(keras.layers.Layer):
    """Matches priors to objects, and gives the class loss and the box loss of a batch.

    Called with the model's outputs and {"boxes", "labels", "ignored"}.
    """

    def __init__(
        self, settings: LossConfig, image_size: int, variances: tuple[float, float], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.settings = settings
        self.image_size = image_size
        self.variances = (variances[0], variances[1])
        self.built = True

    def call(self, outputs: dict[str, Tensor], objects: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        targets = self.assign(outputs, objects)
        class_loss, box_loss, total = (self._multibox if self.settings.background else self._focal)(
            outputs, targets
        )
        # Gradients are summed over devices, so each divides by the whole batch's total.
        total = ops.maximum(sum_over_replicas(total), 1.0)
        return class_loss / total, self.settings.box_weight * box_loss / total

    def assign(self, outputs: dict[str, Tensor], objects: dict[str, Tensor]) -> Targets:
        settings, priors, logits = self.settings, outputs["priors"][0], ops.stop_gradient(outputs["logits"])
        boxes, labels, ignored = objects["boxes"], objects["labels"], objects["ignored"]
        valid, centres = ops.logical_and(labels >= 0, ops.logical_not(ignored)), centres_and_sizes(priors)[0]
        class_ids = ops.arange(logits.shape[-1] - settings.background)
        classes = ops.cast(ops.equal(labels[..., None], class_ids), "float32")

        # Inside a difficult object or a crowd, its class is neither right nor wrong.
        regions = ops.logical_and(contains(boxes[:, None], centres[:, None]), ignored[:, None])
        excused = ops.matmul(ops.cast(regions, "float32"), classes) > 0.5
        if settings.matching == "overlap":
            overlap = iou(boxes[:, :, None], priors)
            owner, quality = match_by_overlap(overlap, valid, settings.positive_iou)
            if settings.negative_iou:
                near = ops.any(ops.logical_and(overlap >= settings.negative_iou, valid[..., None]), axis=1)
                excused = ops.logical_or(excused, ops.logical_and(near, quality <= 0)[..., None])
        else:
            scores = ops.softmax(logits)[..., 1:] if settings.background else ops.sigmoid(logits)
            owner, quality = match_task_aligned(
                boxes,
                valid,
                decode(ops.stop_gradient(outputs["offsets"]), priors, self.variances),
                ops.matmul(classes, ops.swapaxes(scores, 1, 2)),
                centres,
                LEAST_SIDE_PIXELS / self.image_size,
            )
        return Targets(_gather(boxes, owner), _gather(classes, owner), quality, excused)

    def mine_negatives(self, logits: Tensor, targets: Targets) -> Tensor:
        """[B, P]: in each photo, the background priors that look least like background."""
        positive = targets.quality > 0
        free = ops.logical_not(ops.logical_or(positive, ops.any(targets.excused, -1)))
        surprise = ops.where(free, -ops.log_softmax(ops.stop_gradient(logits))[..., 0], -1.0)
        rank = ops.cast(ops.argsort(ops.argsort(-surprise, axis=1), axis=1), "float32")
        wanted = self.settings.negatives_per_positive * ops.sum(
            ops.cast(positive, "float32"), 1, keepdims=True
        )
        return ops.logical_and(free, rank < wanted)

    def _multibox(self, outputs: dict[str, Tensor], targets: Targets) -> tuple[Tensor, Tensor, Tensor]:
        """The paper's: softmax cross-entropy with hard negatives, and smooth L1, over the positives."""
        positive, entropy = targets.quality > 0, -ops.log_softmax(outputs["logits"])
        class_loss = ops.where(positive, ops.sum(entropy[..., 1:] * targets.classes, -1), 0.0)
        class_loss += ops.where(self.mine_negatives(outputs["logits"], targets), entropy[..., 0], 0.0)
        error = ops.abs(outputs["offsets"] - encode(targets.boxes, outputs["priors"][0], self.variances))
        smooth = ops.sum(ops.where(error < 1, ops.square(error) / 2, error - 0.5), -1)
        return (
            ops.sum(class_loss),
            ops.sum(ops.where(positive, smooth, 0.0)),
            ops.sum(ops.cast(positive, "float32")),
        )

    def _focal(self, outputs: dict[str, Tensor], targets: Targets) -> tuple[Tensor, Tensor, Tensor]:
        """Quality focal loss (Li et al., 2020) and GIoU loss, over the sum of the qualities."""
        logits, wanted = outputs["logits"], targets.classes * targets.quality[..., None]
        focal = (ops.softplus(logits) - wanted * logits) * ops.square(ops.sigmoid(logits) - wanted)
        focal = ops.where(ops.logical_and(targets.excused, wanted <= 0), 0.0, focal)
        predicted = decode(outputs["offsets"], outputs["priors"][0], self.variances)
        misfit = targets.quality * (1 - iou(predicted, targets.boxes, generalised=True))
        shares = ops.sum(wanted, (0, 1))
        weights = self._class_weights(sum_over_replicas(shares))
        return (
            ops.sum(ops.sum(focal, (0, 1)) * weights),
            ops.sum(misfit * ops.sum(targets.classes * weights, -1)),
            ops.sum(shares * weights),
        )

    def _class_weights(self, shares: Tensor) -> Tensor:
        """AP counts every class alike, whereas a class of few or small objects has few of the targets."""
        shares = ops.maximum(shares, ONE_OBJECT) / ops.maximum(ops.max(shares), ONE_OBJECT)
        return ops.power((1 + DAMPING) / (shares + DAMPING), self.settings.balance)

    def get_config(self) -> dict[str, Any]:
        own = {
            "settings": dataclasses.asdict(self.settings),
            "image_size": self.image_size,
            "variances": self.variances,
        }
        return super().get_config() | own

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "DetectionLoss":
        rest = dict(config)
        return cls(LossConfig(**rest.pop("settings")), **rest)


def _gather(values: Tensor, owner: Tensor) -> Tensor:
    """[B, N, K] values of objects -> [B, P, K] values of each prior's owner."""
    first = (ops.cumsum(ops.ones_like(owner[:, :1]), axis=0) - 1) * ops.shape(values)[1]
    return ops.take(ops.reshape(values, (-1, values.shape[-1])), owner + first, axis=0)
