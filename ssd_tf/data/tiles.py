"""Many small photos, each with its boxes and a caption, in one picture."""

from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

from ssd_tf.data.records import Example
from ssd_tf.lite.detections import Detections
from ssd_tf.lite.drawing import SMALLEST_TEXT, Mark, class_colour, detection_marks, draw_marks, text_tag
from ssd_tf.lite.images import resize

TILE = 360  # The longer side of each photo.
CAPTION = 18
COLUMNS = 4
_GAP = 6
_PAPER, _GREY = (235, 235, 235), (190, 190, 190)


def object_marks(
    boxes: np.ndarray, labels: np.ndarray, ignored: np.ndarray, names: Sequence[str]
) -> list[Mark]:
    """Ignored objects are grey. Each class is named once, so that names do not hide a crowded photo."""
    kinds = list(zip(labels.tolist(), ignored.tolist(), strict=True))
    last = {kind: index for index, kind in enumerate(kinds)}
    return [
        Mark(box, _GREY if grey else class_colour(label), names[label] * (last[label, grey] == index))
        for index, (box, (label, grey)) in enumerate(zip(boxes, kinds, strict=True))
    ]


def draw_tile(pixels: np.ndarray, marks: Iterable[Mark], caption: str = "") -> Image.Image:
    """The boxes of `marks` run from 0 to 1."""
    scale = TILE / max(pixels.shape[:2])
    width, height = (max(round(side * scale), 1) for side in pixels.shape[1::-1])
    marks = [mark._replace(box=mark.box * [width, height, width, height]) for mark in marks]
    tile = Image.new("RGB", (TILE, CAPTION + height), _PAPER)
    tile.paste(Image.fromarray(text_tag(caption, SMALLEST_TEXT, _PAPER)), (0, 2))
    tile.paste(Image.fromarray(draw_marks(resize(pixels, width, height), marks)), (0, CAPTION))
    return tile


def detections_tile(example: Example, found: Detections, caption: str) -> Image.Image:
    """`found` is in the photo's own pixels."""
    size = [example.width, example.height] * 2
    marks = [mark._replace(box=mark.box / size) for mark in detection_marks(found)]
    return draw_tile(example.load((TILE, TILE)), marks, caption)


def tile_sheet(tiles: Sequence[Image.Image]) -> Image.Image:
    rows = [tiles[start : start + COLUMNS] for start in range(0, len(tiles), COLUMNS)]
    tops = np.cumsum([0, *(max(tile.height for tile in row) + _GAP for row in rows)]).tolist()
    sheet = Image.new("RGB", (len(rows[0]) * (TILE + _GAP) - _GAP, tops[-1] - _GAP), _PAPER)
    for top, row in zip(tops, rows, strict=False):
        for column, tile in enumerate(row):
            sheet.paste(tile, (column * (TILE + _GAP), top))
    return sheet
