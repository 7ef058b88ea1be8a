"""Class names for a TFLite file: packed inside it, or in a text file."""

import re
import zipfile
from pathlib import Path

from ssd_tf.errors import UserError

UNUSED = "???"  # How COCO label files mark an id that has no class.


def packed_labels(model: Path) -> tuple[str, ...]:
    """The names in the zip that TFLite metadata appends to a model; empty if there is none."""
    try:
        with zipfile.ZipFile(model) as archive:
            names = [name for name in archive.namelist() if "label" in name.lower()] or archive.namelist()
            return _lines(archive.read(names[0]).decode("utf-8-sig", "replace")) if names else ()
    except zipfile.BadZipFile:
        return ()


def read_labels(path: Path) -> tuple[str, ...]:
    """Reads a name a line, or Coral's `id name` lines, whose ids may have gaps."""
    try:
        lines = _lines(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError):
        lines = ()
    if not lines:
        raise UserError(f"cannot read labels from {path}; give a UTF-8 text file with one name a line.")
    numbered = [re.fullmatch(r"(\d{1,5})[:\s]+(.+)", line) for line in lines if line]
    if all(numbered):
        names = {int(match[1]): match[2] for match in numbered if match}
        return tuple(names.get(i, UNUSED) for i in range(max(names) + 1))
    # The detection op counts from the first real class, so a line for the background would shift every name.
    return lines[1:] if lines[0].strip("_").lower() in (UNUSED, "background") else lines


def _lines(text: str) -> tuple[str, ...]:
    return tuple(line.strip() for line in text.rstrip().split("\n")) if text.strip() else ()
