"""What `train.init` names. Needs no TensorFlow, so that a mistake in it is reported at once."""

import json
import zipfile
from pathlib import Path
from typing import Literal

from ssd_tf.config import Config
from ssd_tf.errors import UserError
from ssd_tf.stored import model_config
from ssd_tf.training.run import model_file

WEIGHTS_FILE = "model.safetensors"

Start = Literal["voc", "imagenet", "none", "backbone folder", "own model"]
_NAMED: dict[str, Start] = {"voc": "voc", "imagenet": "imagenet", "none": "none"}


def kind_of_start(init: str) -> Start:
    """The three names win over files that are called the same; `./voc` is the folder."""
    if init in _NAMED:
        return _NAMED[init]
    if not Path(init).exists():
        raise UserError(f"{init} does not exist; start from voc, imagenet, none, a run or a .keras file.")
    return "backbone folder" if Path(init, WEIGHTS_FILE).is_file() else "own model"


def earlier_model(init: str) -> tuple[Config, list[str]] | None:
    """The config and classes of the user's own model, if `init` names one."""
    if kind_of_start(init) != "own model":
        return None
    try:
        with zipfile.ZipFile(model_file(Path(init))) as archive:
            stored = json.loads(archive.read("config.json"))["config"]
        return model_config(stored, init), stored["classes"]
    except (zipfile.BadZipFile, KeyError, ValueError):
        raise UserError(f"{init} is not an ssd-tf model; give a run folder or its model.keras.") from None
