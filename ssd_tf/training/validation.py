"""Average precision of a model on batches, during training."""

from dataclasses import dataclass
from typing import Any

import keras

from ssd_tf.data.unbatch import unbatch
from ssd_tf.lite.detections import Detections
from ssd_tf.model.ssd import SSD
from ssd_tf.scoring import Matches, match_detections
from ssd_tf.scoring.scores import mean_ap
from ssd_tf.training.calibration import calibrate
from ssd_tf.training.optimizer import averaged_weights


@dataclass(frozen=True)
class Validation:
    ap50: float
    ap75: float
    matches: Matches


def validate(model: SSD, batches: Any) -> Validation:
    """Scores the model on a tf.data pipeline of (images, objects)."""
    examples, detections, classes = [], [], tuple(model.classes)
    for images, objects in batches.as_numpy_iterator():
        examples += unbatch(images, objects, keep_pixels=False)
        found = model.predict_on_batch(images)
        for row, count in enumerate(found["count"]):
            boxes, scores, labels = (found[key][row, :count] for key in ("boxes", "scores", "labels"))
            detections.append(
                Detections.from_normalised(boxes, scores, labels, classes, *images.shape[2:0:-1])
            )
    loose, strict = (match_detections(examples, detections, classes, iou) for iou in (0.5, 0.75))
    return Validation(mean_ap(loose), mean_ap(strict), loose)


class LogAP(keras.callbacks.Callback):
    """Adds `val_ap50` and `val_ap75` to the logs of each epoch that Keras validated."""

    def __init__(self, batches: Any) -> None:
        super().__init__()
        self.batches = batches

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        if "val_loss" in logs:
            with averaged_weights(self.model):
                result = validate(self.model, self.batches)
            logs.update(val_ap50=result.ap50, val_ap75=result.ap75)


class CalibrateScores(keras.callbacks.Callback):
    def __init__(self, batches: Any) -> None:
        super().__init__()
        self.batches = batches

    def on_train_end(self, logs: Any = None) -> None:
        calibrate(self.model, validate(self.model, self.batches).matches)
