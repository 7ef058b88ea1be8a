"""What `SSD.fit` settles before Keras takes over."""

import ctypes
import math
import platform
from contextlib import suppress
from typing import Any

import keras

from ssd_tf.data.unbatch import unbatch
from ssd_tf.model.backend import ON_TENSORFLOW
from ssd_tf.model.ssd import SSD
from ssd_tf.training.adaptation import suited_augmentation

_SAMPLE_BATCHES = 16
_SET_THE_RATE = (keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)


def prepare_fit(
    model: SSD, x: Any, batch_size: int | None, epochs: int, options: dict[str, Any]
) -> dict[str, Any]:
    """Plans the schedule, and gives `options` with the callbacks that validation needs."""
    keep_freed_memory()
    callbacks = list(options.get("callbacks") or [])
    if model.compiled:
        steps = options.get("steps_per_epoch") or _steps(x, batch_size)
        model.plan(
            steps and steps * epochs,
            constant_rate=any(isinstance(callback, _SET_THE_RATE) for callback in callbacks),
            continuing=bool(options.get("initial_epoch")),
        )
        if ON_TENSORFLOW and not model.optimizer.built:  # Or TensorFlow would trace the step twice.
            with model.distribute_strategy.scope():
                model.optimizer.build(model.trainable_variables)
    if hasattr(x, "as_numpy_iterator"):
        # A pipeline shuffles for itself, and Keras would warn about its own default.
        options = {"shuffle": False} | options
        if model.augmentation is None:
            sample = x.take(_SAMPLE_BATCHES).as_numpy_iterator()
            examples = [
                each for images, objects in sample for each in unbatch(images, objects, keep_pixels=False)
            ]
            model.augmentation = suited_augmentation(model.config.augment, examples)
    batches = options.get("validation_data")
    if batches is not None and ON_TENSORFLOW and hasattr(batches, "as_numpy_iterator"):
        from ssd_tf.training.validation import CalibrateScores, LogAP

        batches = batches.take(options.get("validation_steps") or -1)
        # First, so that other callbacks can monitor the AP; last, to follow EarlyStopping's restore.
        callbacks = [LogAP(batches), *callbacks, CalibrateScores(batches)]
    return options | {"callbacks": callbacks}


def _steps(x: Any, batch_size: int | None) -> int | None:
    if hasattr(x, "shape"):
        return math.ceil(len(x) / (batch_size or 32))
    with suppress(TypeError, NotImplementedError):
        return len(x)
    return None


def keep_freed_memory() -> None:
    """Stops glibc from handing each freed activation back to the kernel, only to fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_max = -1, -2, -4
        for option, value in ((trim_threshold, 2**31 - 1), (top_pad, 2**27), (mmap_max, 0)):
            ctypes.CDLL(None).mallopt(option, value)
