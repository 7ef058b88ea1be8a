"""Puts a label file's boxes into the one convention, mending or leaving out those that are wrong."""

import math

from ssd_tf.data.drafts import Box, Draft, Units
from ssd_tf.data.photos import PhotoFacts
from ssd_tf.data.problems import Problems
from ssd_tf.errors import UserError
from ssd_tf.lite.images import SIDEWAYS

MAX_BOXES_PER_PHOTO = 10_000
_SLACK = 1.5  # pixels by which tools overshoot an edge through rounding and counting from 1


def check_boxes(draft: Draft, photo_name: str, facts: PhotoFacts, problems: Problems) -> list[Box] | None:
    """The usable boxes, from 0 to 1 on the upright photo; None if there is no telling where they belong."""
    if len(draft.boxes) > MAX_BOXES_PER_PHOTO:
        raise UserError(
            f"{draft.file} gives {photo_name} {len(draft.boxes):,} boxes, over the limit of "
            f"{MAX_BOXES_PER_PHOTO:,}; cut the photo into tiles."
        )
    unrotated = _drawn_unrotated(draft, photo_name, facts, problems)
    if unrotated is None:
        return None
    width, height = (facts.height, facts.width) if unrotated else (facts.width, facts.height)
    across, down = (1, 1) if draft.units is Units.FRACTIONS else (width, height)
    start = 1 if draft.units is Units.VOC_PIXELS else 0
    slack_x, slack_y = _SLACK / width, _SLACK / height

    def report(kind: str, box: Box) -> None:
        corners = ", ".join(f"{value:g}" for value in box[1:5])
        problems.add(kind, draft.file, f"{box.name!r} at ({corners}) in {photo_name}")

    usable = []
    for box in draft.boxes:
        name, x1, y1, x2, y2, difficult, crowd = box
        if not math.isfinite(x1 + y1 + x2 + y2):
            report("Box with a missing or unreadable number, left out", box)
            continue
        if not name.strip():
            report("Box with no class, left out", box)
            continue
        if x1 == x2 or y1 == y2:
            report("Box with no area, left out", box)
            continue
        if x1 > x2 or y1 > y2:
            report("Box with swapped corners, put in order", box)
            x1, y1, x2, y2 = min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
        x1, y1, x2, y2 = (x1 - start) / across, (y1 - start) / down, x2 / across, y2 / down
        overshoots = x1 < -slack_x or y1 < -slack_y or x2 > 1 + slack_x or y2 > 1 + slack_y
        if x1 < 0 or y1 < 0 or x2 > 1 or y2 > 1:
            x1, y1, x2, y2 = max(x1, 0), max(y1, 0), min(x2, 1), min(y2, 1)
        if x2 - x1 < 1e-6 or y2 - y1 < 1e-6:  # no area in float32
            report("Box outside the photo, left out" if overshoots else "Box with no area, left out", box)
            continue
        if overshoots:
            report("Box past the edge, clipped", box)
        if unrotated:
            x1, y1, x2, y2 = turn_upright(x1, y1, x2, y2, facts.orientation)
        usable.append(Box(name, x1, y1, x2, y2, difficult, crowd))
    return usable


def turn_upright(x1: float, y1: float, x2: float, y2: float, orientation: int) -> tuple[float, ...]:
    """Moves a 0-1 box from the stored pixels to the upright photo."""
    if orientation in SIDEWAYS:
        x1, y1, x2, y2 = y1, x1, y2, x2
    if orientation in (2, 3, 6, 7):
        x1, x2 = 1 - x2, 1 - x1
    if orientation in (3, 4, 7, 8):
        y1, y2 = 1 - y2, 1 - y1
    return x1, y1, x2, y2


def _drawn_unrotated(draft: Draft, photo_name: str, facts: PhotoFacts, problems: Problems) -> bool | None:
    """Whether the boxes were drawn on the stored pixels of a photo that EXIF turns; None if unknowable."""
    upright = facts.width, facts.height
    stored = upright[::-1] if facts.orientation in SIDEWAYS else upright
    if draft.size and draft.size not in (upright, stored):
        detail = "{} is {} x {}, not {:g} x {:g}".format(photo_name, *upright, *draft.size)
        problems.add("Stated size differs from the photo's, which is used", draft.file, detail)
    if facts.orientation == 1 or draft.upright or not draft.boxes:
        return False
    if stored != upright and draft.size == upright:
        return False
    if stored != upright and draft.units is not Units.FRACTIONS:
        fits_upright, fits_stored = _fits(draft.boxes, *upright), _fits(draft.boxes, *stored)
        if fits_stored and not fits_upright:
            problems.add("Boxes drawn on the unrotated photo, turned upright", draft.file, photo_name)
            return True
        if fits_upright and not fits_stored:
            return False
    if stored != upright and draft.size == stored:
        detail = (
            f"{photo_name} is turned by EXIF, and its boxes fit it either way; state its upright size "
            f"({facts.width} x {facts.height}) if they were drawn upright, or else remove its EXIF orientation"
        )
        problems.add("Rotated photo whose boxes could lie either way, left out", draft.file, detail)
        return None
    problems.add("Rotated photo, boxes taken as drawn upright", draft.file, photo_name)
    return False


def _fits(boxes: list[Box], width: int, height: int) -> bool:
    return not any(max(b.x1, b.x2) > width + _SLACK or max(b.y1, b.y2) > height + _SLACK for b in boxes)
