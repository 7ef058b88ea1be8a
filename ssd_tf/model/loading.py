"""Opens saved Keras models."""

import os
import zipfile
from pathlib import Path

import keras

from ssd_tf.errors import UserError
from ssd_tf.model.ssd import SSD
from ssd_tf.training.run import model_file


def load_model(path: str | os.PathLike[str]) -> SSD:
    """Opens a run folder or a .keras file, in safe mode."""
    file = model_file(Path(path))
    try:
        model = keras.saving.load_model(file, compile=False)
    except (ValueError, TypeError, KeyError, OSError, zipfile.BadZipFile):
        model = None
    if not isinstance(model, SSD):
        raise UserError(
            f"{file} is not an ssd-tf model, or is damaged; give a run folder or its model.keras."
        )
    return model
