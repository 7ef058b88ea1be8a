"""Photos that EXIF turns: were their boxes drawn on the upright picture, or on the stored pixels?"""

from collections.abc import Iterable

from ssd_tf.data.drafts import Draft, Frame, Units
from ssd_tf.data.photos import PhotoFacts
from ssd_tf.data.problems import Problems
from ssd_tf.data.shapes import Corners
from ssd_tf.lite.images import SIDEWAYS

SLACK = 1.5  # pixels by which tools overshoot an edge through rounding and counting from 1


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


def habit(photos: Iterable[tuple[Draft, PhotoFacts]]) -> bool | None:
    """What all the photos that can tell agree on. One tool labelled them, so it holds for the others."""
    verdicts = {_evidence(draft, facts) for draft, facts in photos if facts.orientation != 1} - {None}
    return verdicts.pop() if len(verdicts) == 1 else None


def drawn_unrotated(
    draft: Draft, photo_name: str, facts: PhotoFacts, usual: bool | None, problems: Problems
) -> bool | None:
    """Whether the boxes lie on the stored pixels; None if that cannot be known. `usual` is the `habit`."""
    if facts.orientation == 1 or not draft.boxes:
        return False
    verdict = _evidence(draft, facts)
    if verdict is None and _states_stored_size(draft, facts) and not usual:
        # Tools that state the upright size are no witness for one that does not.
        verdict = None if usual is None or draft.own_file else False
        if verdict is None:
            detail = (
                f"{photo_name} is turned by EXIF, and its boxes fit it either way; state its upright size "
                f"({facts.width} x {facts.height}) if they were drawn upright, or else remove its EXIF tag"
            )
            problems.add("Rotated photo whose boxes could lie either way, left out", draft.file, detail)
            return None
    verdict = usual if verdict is None else verdict
    if verdict:
        problems.add("Boxes drawn on the unrotated photo, turned upright", draft.file, photo_name)
    elif verdict is None and draft.frame is not Frame.AS_STATED:
        problems.add("Photo rotated by EXIF, its boxes taken as drawn upright", draft.file, photo_name)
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
