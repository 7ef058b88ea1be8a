"""From raw predictions to detections. This layer defines the answer that exported files must give."""

from typing import Any

import keras
from keras import ops

from ssd_tf.model.backend import Tensor
from ssd_tf.model.boxes import decode


@keras.saving.register_keras_serializable("ssd_tf")
class Postprocess(keras.layers.Layer):
    """Decodes boxes and runs per-class non-maximum suppression. Needs TensorFlow.

    Gives "boxes" [B, D, 4] (x1, y1, x2, y2, from 0 to 1, not clipped), "scores" and "labels" [B, D],
    best first, and "count" [B]. Slots past the count have score 0 and label -1.
    """

    def __init__(
        self,
        variances: tuple[float, float],
        score_floor: float,
        iou: float,
        max_detections: int,
        background: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.variances = (variances[0], variances[1])
        self.score_floor = score_floor
        self.iou = iou
        self.max_detections = max_detections
        self.background = background
        self.built = True

    def scores(self, logits: Tensor) -> Tensor:
        """With a `background`, it is the first column and the classes compete through a softmax."""
        return ops.softmax(logits) if self.background else ops.sigmoid(logits)

    def call(self, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return self.detect(outputs["offsets"], self.scores(outputs["logits"]), outputs["priors"])

    def detect(self, offsets: Tensor, scores: Tensor, priors: Tensor) -> dict[str, Tensor]:
        boxes = decode(offsets, priors, self.variances)
        return self.suppress(boxes[:, :, None], scores[..., int(self.background) :])

    def suppress(self, boxes: Tensor, scores: Tensor) -> dict[str, Tensor]:
        """Takes boxes [B, P, 1, 4] and scores [B, P, C]."""
        import tensorflow as tf

        # The op speaks of y before x, but overlap is the same either way.
        boxes, scores, labels, count = tf.image.combined_non_max_suppression(
            boxes,
            scores,
            max_output_size_per_class=self.max_detections,
            max_total_size=self.max_detections,
            iou_threshold=self.iou,
            score_threshold=self.score_floor,
            clip_boxes=False,
        )
        labels = tf.where(tf.sequence_mask(count, self.max_detections), tf.cast(labels, tf.int32), -1)
        return {"boxes": boxes, "scores": scores, "labels": labels, "count": count}

    def get_config(self) -> dict[str, Any]:
        names = ("variances", "score_floor", "iou", "max_detections", "background")
        return super().get_config() | {name: getattr(self, name) for name in names}
