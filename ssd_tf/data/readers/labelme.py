"""LabelMe: one JSON file a photo, which may hold the photo too."""

import base64
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath

from ssd_tf.data.drafts import Box, Draft, Frame
from ssd_tf.data.files import expecting, flag, number, read_json, stated_size
from ssd_tf.data.photos import EmbeddedPhoto
from ssd_tf.data.shapes import around_ellipse, around_points
from ssd_tf.data.source import Source

NAME = "LabelMe"
_AREAS = ("rectangle", "polygon", "mask", "rotation", "oriented_rectangle")


@dataclass(frozen=True, slots=True)
class _PhotoInJson(EmbeddedPhoto):
    def read_bytes(self) -> bytes:
        with expecting(NAME, self.file):
            return base64.b64decode(read_json(self.file)["imageData"])


def find(source: Source) -> list[Path]:
    is_labelme = any(source.matching(".json", rb'"(shapes|imagePath|imageData)"\s*:'))
    return source.candidates(".json") if is_labelme else []


def read(source: Source, files: list[Path]) -> Iterator[Draft]:
    return source.read_each(files, partial(_read_file, source))


def _read_file(source: Source, file: Path) -> Draft:
    document = read_json(file)
    with expecting(NAME, file):
        stated = str(document.get("imagePath") or file.stem)
        draft = Draft(
            file,
            (file.stem, stated),
            size=stated_size(document.get("imageWidth"), document.get("imageHeight")),
            own_file=True,
            frame=Frame.AS_STATED,
        )
        if document.get("imageData"):
            draft.embedded = _PhotoInJson(file, PureWindowsPath(stated).name, 0, 0)
        groups: dict[tuple[str, str], int] = {}
        for shape in document["shapes"]:
            kind, points = (shape.get("shape_type") or "polygon").strip().lower(), shape["points"]
            label = "" if shape["label"] is None else str(shape["label"])
            if kind == "circle":
                centre, edge = ([number(value) for value in point] for point in points)
                radius = math.dist(centre, edge)
                corners = around_ellipse(centre[0], centre[1], radius, radius)
            elif kind in _AREAS:
                corners = around_points(points)  # a rectangle's corners are in the order they were dragged
            else:
                source.skip_shape(draft, kind, label)
                continue
            box = Box(
                label, *corners, flag(shape.get("difficult") or (shape.get("flags") or {}).get("difficult"))
            )
            # Polygons that share a label and a group are the visible parts of one object.
            if kind == "polygon" and shape.get("group_id") is not None:
                index = groups.setdefault((label, str(shape["group_id"])), len(draft.boxes))
                if index < len(draft.boxes):
                    first = draft.boxes[index]
                    whole = around_points([first[1:3], first[3:5], box[1:3], box[3:5]])
                    draft.boxes[index] = Box(label, *whole, first.difficult)
                    continue
            draft.boxes.append(box)
    return draft
