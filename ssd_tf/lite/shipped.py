"""The detectors that come with the package."""

import os
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "pretrained"
SHIPPED = {
    "small": FOLDER / "edge320_voc_small.tflite",
    "medium": FOLDER / "edge320_voc.tflite",
    "large": FOLDER / "edge320_voc_large.tflite",
}
SHIPPED_MODEL = SHIPPED["medium"]
SHIPPED_WEIGHTS = FOLDER / "edge320_voc.keras"


def model_path(model: str | os.PathLike[str]) -> Path:
    """A path as it is, or the shipped file of that name if the user has nothing called so."""
    path = Path(model)
    return SHIPPED[str(path)] if str(path) in SHIPPED and not path.exists() else path
