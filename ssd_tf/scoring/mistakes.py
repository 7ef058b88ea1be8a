"""What a detector gets wrong at one threshold: confusions, misses and false alarms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from faster_coco_eval import mask

from ssd_tf.data.records import Example
from ssd_tf.lite.detections import Detections
from ssd_tf.scoring.matching import class_ids, match_photo, to_xywh


@dataclass(frozen=True)
class PhotoMistakes:
    example: Example
    missed: np.ndarray  # indices of objects that no detection of their class found
    false_alarms: Detections


@dataclass(frozen=True)
class Mistakes:
    # [true class, detected class]; the last row is "nothing there" and the last column "not found".
    confusion: np.ndarray
    photos: list[PhotoMistakes]

    @property
    def false_alarms_per_empty_photo(self) -> float | None:
        counts = [len(photo.false_alarms) for photo in self.photos if not len(photo.example.boxes)]
        return float(np.mean(counts)) if counts else None


def find_mistakes(
    examples: Sequence[Example], detections: Sequence[Detections], classes: Sequence[str], threshold: float
) -> Mistakes:
    """Right and wrong are as for AP50. A false alarm on a missed object of another class is a confusion."""
    confusion, photos = np.zeros((len(classes) + 1, len(classes) + 1), int), []
    for example, found, ids in zip(examples, detections, class_ids(detections, classes), strict=True):
        order = np.argsort(-found.confidence, kind="stable")
        order = order[(found.confidence[order] >= threshold) & (ids[order] >= 0)]
        ids = ids[order]
        found = replace(found[order], class_id=ids, classes=tuple(classes))
        claimed, ignored = match_photo(example, found.xyxy, ids, 0.5)
        wrong = (claimed < 0) & ~ignored
        missed = np.setdiff1d(np.flatnonzero(~example.ignored), claimed)
        photos.append(PhotoMistakes(example, missed, found[wrong]))

        np.add.at(confusion, (ids[claimed >= 0],) * 2, 1)
        detected_as = _confusions(example, missed, found[wrong])
        np.add.at(confusion, (example.labels[missed], detected_as), 1)
        np.add.at(confusion[-1], ids[wrong], 1)
        np.subtract.at(confusion[-1], detected_as[detected_as >= 0], 1)
    return Mistakes(confusion, photos)


def _confusions(example: Example, missed: np.ndarray, wrong: Detections) -> np.ndarray:
    """For each missed object, the class of the false alarm that lies on it, or -1."""
    detected_as = np.full(len(missed), -1)
    if len(missed) and len(wrong):
        overlaps = mask.iou(to_xywh(wrong.xyxy), to_xywh(example.pixel_boxes[missed]), [0] * len(missed))
        overlaps[wrong.class_id[:, None] == example.labels[missed]] = 0
        for alarm in np.flatnonzero(overlaps.max(1) >= 0.5):
            if overlaps[alarm, nearest := overlaps[alarm].argmax()] >= 0.5:
                detected_as[nearest], overlaps[:, nearest] = wrong.class_id[alarm], 0
    return detected_as
