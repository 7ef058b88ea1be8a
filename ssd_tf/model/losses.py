"""The training loss."""

from typing import Any

import keras
from keras import ops

from ssd_tf.model.boxes import centres_and_sizes, contains, decode, iou
from ssd_tf.model.backend import Tensor
from ssd_tf.model.matching import match_task_aligned

# A little over the finest map's stride, so that every object has a prior inside it.
LEAST_SIDE_PIXELS = 10


def _gather(values: Tensor, owner: Tensor) -> Tensor:
    """[B, N, K] values of objects -> [B, P, K] values of each prior's owner."""
    first = (ops.cumsum(ops.ones_like(owner[:, :1]), axis=0) - 1) * ops.shape(values)[1]
    return ops.take(ops.reshape(values, (-1, values.shape[-1])), owner + first, axis=0)


@keras.saving.register_keras_serializable("ssd_tf")
class DetectionLoss(keras.layers.Layer):
    """Task-aligned matching, then quality focal loss on scores and GIoU loss on boxes.

    Called with the model's outputs and {"boxes", "labels", "ignored"}; gives the class and box losses.
    """

    def __init__(
        self, image_size: int, variances: tuple[float, float], box_weight: float, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.image_size = image_size
        self.variances = (variances[0], variances[1])
        self.box_weight = box_weight
        self.built = True

    def call(self, outputs: dict[str, Tensor], objects: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        logits, priors = outputs["logits"], outputs["priors"][0]
        boxes, labels, ignored = objects["boxes"], objects["labels"], objects["ignored"]
        predicted = decode(outputs["offsets"], priors, self.variances)
        scores, centres = ops.sigmoid(logits), centres_and_sizes(priors)[0]
        classes = ops.cast(ops.equal(labels[..., None], ops.arange(logits.shape[-1])), "float32")

        owner, quality = match_task_aligned(
            boxes,
            ops.logical_and(labels >= 0, ops.logical_not(ignored)),
            ops.stop_gradient(predicted),
            ops.matmul(classes, ops.swapaxes(ops.stop_gradient(scores), 1, 2)),
            centres,
            LEAST_SIDE_PIXELS / self.image_size,
        )
        targets = _gather(classes, owner) * quality[..., None]

        # Inside a difficult object or a crowd, its class is neither right nor wrong.
        regions = ops.logical_and(contains(boxes[:, None], centres[:, None]), ignored[:, None])
        counted = ops.logical_or(ops.matmul(ops.cast(regions, "float32"), classes) < 0.5, targets > 0)

        entropy = ops.softplus(logits) - targets * logits
        focal = ops.where(counted, entropy * ops.square(scores - targets), 0.0)
        misfit = quality * (1 - iou(predicted, _gather(boxes, owner), generalised=True))
        total = ops.maximum(ops.sum(quality), 1.0)
        return ops.sum(focal) / total, self.box_weight * ops.sum(misfit) / total

    def get_config(self) -> dict[str, Any]:
        names = ("image_size", "variances", "box_weight")
        return super().get_config() | {name: getattr(self, name) for name in names}
