"""Puts a label file's boxes into the one convention, mending or leaving out those that are wrong."""

import math

from ssd_tf.data.drafts import Box, Draft, Units
from ssd_tf.data.photos import PhotoFacts
from ssd_tf.data.problems import Problems
from ssd_tf.data.rotation import SLACK, Rotations, turn_upright
from ssd_tf.errors import UserError

MAX_BOXES_PER_PHOTO = 10_000


def check_boxes(
    draft: Draft, photo_name: str, facts: PhotoFacts, rotations: Rotations, problems: Problems
) -> list[Box] | None:
    """The usable boxes, from 0 to 1 on the upright photo; None if there is no telling where they belong."""
    if len(draft.boxes) > MAX_BOXES_PER_PHOTO:
        raise UserError(
            f"{draft.file} gives {photo_name} {len(draft.boxes):,} boxes, over the limit of "
            f"{MAX_BOXES_PER_PHOTO:,}; cut the photo into tiles."
        )
    if draft.size and draft.size not in ((facts.width, facts.height), facts.stored_size):
        detail = "{} is {} x {}, not {:g} x {:g}".format(photo_name, facts.width, facts.height, *draft.size)
        problems.add("Stated size differs from the photo's, which is used", draft.file, detail, photo_name)
    unrotated = rotations.drawn_unrotated(draft, photo_name, facts)
    if unrotated is None:
        return None
    width, height = facts.stored_size if unrotated else (facts.width, facts.height)
    across, down = (1, 1) if draft.units is Units.FRACTIONS else (width, height)
    start = 1 if draft.units is Units.VOC_PIXELS else 0
    slack_x, slack_y = SLACK / width, SLACK / height

    def report(kind: str, box: Box) -> None:
        corners = ", ".join(f"{value:g}" for value in box[1:5])
        problems.add(kind, draft.file, f"{box.name!r} at ({corners}) in {photo_name}", photo_name)

    usable = []
    for box in draft.boxes:
        name, x1, y1, x2, y2, difficult, crowd, fractions = box
        if not math.isfinite(x1 + y1 + x2 + y2):
            report("Box with a missing or unreadable number, left out", box)
            continue
        if not name.strip():
            report("Box whose class is missing or not in the class list, left out", box)
            continue
        if x1 == x2 or y1 == y2:
            report("Box with no area, left out", box)
            continue
        if x1 > x2 or y1 > y2:
            report("Box with swapped corners, put in order", box)
            x1, y1, x2, y2 = min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
        if not fractions:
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
            x1, y1, x2, y2 = turn_upright((x1, y1, x2, y2), facts.orientation)
        usable.append(Box(name, x1, y1, x2, y2, difficult, crowd))
    return usable
