"""Detections that another tool saved as COCO JSON, so that it can be scored by the same rules."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from ssd_tf.data.files import expecting, read_json
from ssd_tf.data.finder import fold
from ssd_tf.data.readers.coco import corners, key
from ssd_tf.data.records import Example
from ssd_tf.errors import UserError
from ssd_tf.lite.detections import Detections


def read_results(path: Path, examples: Sequence[Example]) -> list[Detections]:
    """Each example's detections, joined by file name. The file's ids mean nothing outside it."""
    document = read_json(path)
    with expecting("COCO JSON with images, categories and scored annotations", path):
        photos = {key(image["id"]): _name(image["file_name"]) for image in document["images"]}
        classes = tuple(str(category["name"]) for category in document["categories"])
        ids = {key(category["id"]): index for index, category in enumerate(document["categories"])}
        rows = defaultdict(list)
        for entry in document["annotations"]:
            row = *corners(entry), float(entry["score"]), ids[key(entry["category_id"])]
            if not np.isfinite(row).all():
                raise ValueError(f"annotation {entry.get('id')} has an unreadable number")
            rows[photos[key(entry["image_id"])]].append(row)
    names = [_name(example.name) for example in examples]
    if len(set(names)) < len(names) or len(set(photos.values())) < len(photos):
        raise UserError(f"{path} cannot be joined to photos that share a file name; rename them.")
    if set(photos.values()).isdisjoint(names):
        raise UserError(f"{path} has none of these photos; check --data and --split.")
    tables = [np.reshape(rows[name], (-1, 6)) for name in names]
    return [Detections(table[:, :4], table[:, 4], table[:, 5].astype(int), classes) for table in tables]


def _name(path: str) -> str:
    return fold(PureWindowsPath(path).name)
