"""What a detector gets wrong at one threshold: confusions, misses and false alarms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pycocotools import mask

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
        found, ids = found[order], ids[order]
        claimed, ignored = match_photo(example, found.xyxy, ids, 0.5)
        wrong = (claimed < 0) & ~ignored
        missed = np.setdiff1d(np.flatnonzero(~example.ignored), claimed)
        photos.append(PhotoMistakes(example, missed, found[wrong]))

        np.add.at(confusion, (ids[claimed >= 0],) * 2, 1)
        unexplained = missed.tolist()
        for box, label in zip(to_xywh(found.xyxy[wrong]), ids[wrong], strict=True):
            others = [index for index in unexplained if example.labels[index] != label]
            overlaps = np.ravel(mask.iou(box[None], to_xywh(example.pixel_boxes[others]), [0] * len(others)))
            if overlaps.max(initial=0) >= 0.5:
                unexplained.remove(mistaken := others[overlaps.argmax()])
                confusion[example.labels[mistaken], label] += 1
            else:
                confusion[-1, label] += 1
        np.add.at(confusion[:, -1], example.labels[unexplained], 1)
    return Mistakes(confusion, photos)
