"""Photos that EXIF turns: were their boxes drawn on the upright picture, or on the stored pixels?"""

from collections.abc import Iterable

from ssd_tf.data.drafts import Draft, Frame, Units
from ssd_tf.data.photos import PhotoFacts
from ssd_tf.data.problems import Problems
from ssd_tf.data.shapes import Corners
from ssd_tf.lite.images import SIDEWAYS

SLACK = 1.5  # pixels by which tools overshoot an edge through rounding and counting from 1
_TURNED = "Boxes drawn on the unrotated photo, turned upright"
_ASSUMED = "Photo rotated by EXIF, its boxes taken as drawn upright"


def turn_upright(box: Corners, orientation: int) -> Corners:
    """Moves a 0-1 box from the stored pixels to the upright photo."""
    x1, y1, x2, y2 = box
    if orientation in SIDEWAYS:
        x1, y1, x2, y2 = y1, x1, y2, x2
    if orientation in (2, 3, 6, 7):
        x1, x2 = 1 - x2, 1 - x1
    if orientation in (3, 4, 7, 8):
        y1, y2 = 1 - y2, 1 - y1
    return x1, y1, x2, y2


class Rotations:
    """Decides for each photo. One whose labels cannot tell follows the others, if those all agree."""

    def __init__(self, photos: Iterable[tuple[Draft, PhotoFacts]], problems: Problems) -> None:
        self._problems = problems
        self._seen = {
            (_states_stored_size(draft, facts), verdict)
            for draft, facts in photos
            if facts.orientation != 1 and (verdict := _evidence(draft, facts)) is not None
        }

    def drawn_unrotated(self, draft: Draft, photo_name: str, facts: PhotoFacts) -> bool | None:
        """Whether the boxes lie on the stored pixels; None if that cannot be known."""
        if facts.orientation == 1 or not draft.boxes:
            return False
        doubtful = _states_stored_size(draft, facts)
        verdict = _evidence(draft, facts)
        if verdict is None:
            # A tool that states the upright size is no witness for one that states the stored size.
            others = {seen for alike, seen in self._seen if alike or not doubtful}
            verdict = others.pop() if len(others) == 1 else None
        if verdict is None and doubtful:
            detail = (
                f"{photo_name} is turned by EXIF, and its boxes fit it either way; state its upright size "
                f"({facts.width} x {facts.height}) if they were drawn upright, or else remove its EXIF tag"
            )
            self._problems.add("Rotated photo whose boxes could lie either way, left out", draft.file, detail)
            return None
        if verdict is not False:
            kind = _TURNED if verdict else _ASSUMED
            self._problems.add(kind, draft.file, photo_name, photo_name)
        return bool(verdict)


def _states_stored_size(draft: Draft, facts: PhotoFacts) -> bool:
    return facts.width != facts.height and facts.orientation in SIDEWAYS and draft.size == facts.stored_size


def _evidence(draft: Draft, facts: PhotoFacts) -> bool | None:
    """What this photo's own labels show: True for the stored pixels, False for upright."""
    upright = facts.width, facts.height
    if draft.frame is Frame.UPRIGHT:
        return False
    if facts.stored_size == upright:
        return None
    if draft.units is not Units.FRACTIONS:
        fits_stored = _fits(draft, *facts.stored_size)
        if fits_stored != _fits(draft, *upright) and not (fits_stored and draft.size == upright):
            return fits_stored
    if draft.size == upright:
        return False
    return True if draft.frame is Frame.AS_STATED and draft.size == facts.stored_size else None


def _fits(draft: Draft, width: int, height: int) -> bool:
    return not any(max(b.x1, b.x2) > width + SLACK or max(b.y1, b.y2) > height + SLACK for b in draft.boxes)
