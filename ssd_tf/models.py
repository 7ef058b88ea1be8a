"""Opens any kind of model as a detector, importing TensorFlow only if it has to."""

import os
import platform
from pathlib import Path

from ssd_tf.errors import UserError
from ssd_tf.lite.detector import BaseDetector, Detector
from ssd_tf.lite.runtime import native_stderr_silenced


def import_tensorflow(training_batch: int = 0) -> None:
    """Imports TensorFlow without its announcements, which no log level turns off.

    oneDNN trains faster on any x86 CPU, unless each step's `training_batch` is a single photo.
    """
    if training_batch > 1 and platform.machine().lower() in ("x86_64", "amd64"):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    with native_stderr_silenced():
        import keras
        import tensorflow as tf

        tf.config.list_physical_devices()
    tf.get_logger().setLevel("ERROR")
    if keras.backend.backend() != "tensorflow":
        raise UserError(
            f"Keras is set to its {keras.backend.backend()} backend; set KERAS_BACKEND=tensorflow."
        )


def open_detector(path: str | os.PathLike[str]) -> BaseDetector:
    """A detector for a run folder, a .keras file or a .tflite file."""
    path = Path(path)
    if not path.is_dir() and path.suffix.lower() != ".keras":
        return Detector(path)
    from ssd_tf.training.run import model_file

    file = model_file(path)
    import_tensorflow()
    from ssd_tf.model.detector import keras_detector
    from ssd_tf.model.loading import load_model

    return keras_detector(load_model(file))
