"""Tells which format a path holds, and reads it."""

from pathlib import Path

from ssd_tf.data.assemble import Checked, check_pairs, pair_photos
from ssd_tf.data.problems import Problems
from ssd_tf.data.readers import voc
from ssd_tf.data.source import Source
from ssd_tf.errors import UserError
from ssd_tf.lite.images import find_photos


def read_path(given: str, images: list[Path], problems: Problems) -> tuple[str, list[str], list[Checked]]:
    """The format's name, the classes it declares, and its checked photos."""
    path = Path(given).expanduser().resolve()
    if not path.exists():
        raise UserError(f"{given} does not exist; give the folder that holds your photos and labels.")
    source = Source(path, problems)
    drafts = list(voc.read(source, voc.find(source)))
    photos = [photo for folder in images for photo in find_photos(folder)] or source.photos
    checked = check_pairs(pair_photos(drafts, photos, problems), source.root, problems)
    if not checked:
        raise UserError(f"{given} holds no labelled photos; give the folder that holds photos and labels.")
    return voc.NAME, source.declared_classes, checked
