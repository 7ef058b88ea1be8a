"""VOC and COCO average precision of detections against labelled photos."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ssd_tf.data.records import Example
from ssd_tf.lite.detections import Detections
from ssd_tf.scoring.coco import coco_ap
from ssd_tf.scoring.matching import Matches, match_detections


@dataclass(frozen=True)
class Scores:
    """In percent. Means are over the classes that have objects to find; the others are left out."""

    ap50: float  # VOC, every point
    ap50_11point: float  # VOC 2007
    ap: float | None  # COCO, IoU 0.5 to 0.95; None if it was not asked for
    coco_ap50: float | None
    per_class: dict[str, float]  # each class's ap50
    per_class_coco: dict[str, float]  # each class's ap
    objects: dict[str, int]
    curves: dict[str, tuple[np.ndarray, np.ndarray]] = field(repr=False, compare=False)  # recall, precision


def score(
    examples: Sequence[Example], detections: Sequence[Detections], classes: Sequence[str], coco: bool = True
) -> Scores:
    """Scores one `Detections` a photo, in its own pixels. `classes` are the examples'; names decide."""
    matches = match_detections(examples, detections, classes)
    present = {classes[label]: label for label in np.flatnonzero(matches.objects_per_class).tolist()}
    curves = {name: _curve(matches, label) for name, label in present.items()}
    per_class = {name: every_point_ap(*curve) for name, curve in curves.items()}
    per_class_coco, coco_ap50 = {}, []
    if coco and present:
        over_ious, at_half = coco_ap(examples, detections, classes)
        per_class_coco = {name: float(over_ious[label]) for name, label in present.items()}
        coco_ap50 = [at_half[label] for label in present.values()]
    return Scores(
        ap50=_mean(per_class.values()),
        ap50_11point=_mean(eleven_point_ap(*curve) for curve in curves.values()),
        ap=_mean(per_class_coco.values()) if coco else None,
        coco_ap50=_mean(coco_ap50) if coco else None,
        per_class=per_class,
        per_class_coco=per_class_coco,
        objects={name: int(matches.objects_per_class[label]) for name, label in present.items()},
        curves=curves,
    )


def mean_ap(matches: Matches) -> float:
    """Every-point AP at whatever IoU the matches were made with."""
    labels = np.flatnonzero(matches.objects_per_class).tolist()
    return _mean(every_point_ap(*_curve(matches, label)) for label in labels)


def _curve(matches: Matches, label: int) -> tuple[np.ndarray, np.ndarray]:
    """Recall after each detection of a class, and the best precision at that recall or more."""
    found = np.cumsum(matches.true_positive[matches.class_id == label])
    precision = found / np.arange(1, len(found) + 1)
    return found / matches.objects_per_class[label], np.maximum.accumulate(precision[::-1])[::-1]


def every_point_ap(recall: np.ndarray, precision: np.ndarray) -> float:
    return 100 * float(np.diff(recall, prepend=0) @ precision)


def eleven_point_ap(recall: np.ndarray, precision: np.ndarray) -> float:
    # i / 10, because 3 * 0.1 is a little more than a recall of 3 in 10.
    return 100 * float(np.append(precision, 0)[np.searchsorted(recall, np.arange(11) / 10)].mean())


def _mean(values: Iterable[float]) -> float:
    return float(np.mean(list(values) or [0]))
