"""Gives a Keras model the interface of the TFLite `Detector`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ssd_tf.lite.detector import BaseDetector
from ssd_tf.model.ssd import SSD


class FunctionDetector(BaseDetector):
    """Detects with a function from a batch of uint8 images to the outputs of `Postprocess`."""

    def __init__(self, function: Callable[[np.ndarray], Any], classes: Sequence[str], size: int) -> None:
        super().__init__(tuple(classes), (size, size))
        self._function = function

    def _infer(self, resized_rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        found = {key: np.asarray(value)[0] for key, value in self._function(resized_rgb[None]).items()}
        count = found["count"]
        return found["boxes"][:count], found["scores"][:count], found["labels"][:count]


def keras_detector(model: SSD) -> FunctionDetector:
    import tensorflow as tf

    # Not `predict_on_batch`: its overhead is several times this model's own time.
    detect = tf.function(model.predict_step, autograph=False)
    return FunctionDetector(detect, model.classes, model.config.model.image_size)
