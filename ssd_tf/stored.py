"""The format of models and run folders, and how those of earlier formats are read."""

from collections.abc import Mapping
from typing import Any

from ssd_tf.config import Config
from ssd_tf.errors import UserError

FORMAT_VERSION = 2
# Every setting is stored, so only format 1 lacks these. They are how it trained.
STORED_DEFAULTS = Config().updated({"balance": 0, "frozen_statistics": False})


def require_known_format(record: Mapping[str, Any], name: str) -> None:
    if record["format"] > FORMAT_VERSION:
        raise UserError(f"{name} was saved by a newer ssd-tf; upgrade to open it.")


def model_config(record: Mapping[str, Any], name: str = "This model") -> Config:
    """The config in what `SSD.get_config` gave."""
    require_known_format(record, name)
    return STORED_DEFAULTS.updated(record["config"], name)
