"""The Single Shot MultiBox Detector, from labelled photos to an int8 TFLite file."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that a device without TensorFlow can import the package.
_HOMES = {
    "SSD": "ssd_tf.model.ssd",
    "Config": "ssd_tf.config",
    "Detections": "ssd_tf.lite.detections",
    "Detector": "ssd_tf.lite.detector",
    "UserError": "ssd_tf.errors",
    "export_tflite": "ssd_tf.conversion.tflite",
    "fit_priors": "ssd_tf.training.prior_fitting",
    "load_config": "ssd_tf.config",
    "load_dataset": "ssd_tf.data.dataset",
    "load_model": "ssd_tf.model.loading",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ssd_tf' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
