"""Decides which detections are right, by the rules of the VOC devkit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from faster_coco_eval import mask

from ssd_tf.data.classes import class_key
from ssd_tf.data.records import Example
from ssd_tf.lite.detections import Detections


@dataclass(frozen=True)
class Matches:
    """Every detection that counts, most confident first."""

    confidence: np.ndarray  # float [D]
    class_id: np.ndarray  # int [D]
    true_positive: np.ndarray  # bool [D]
    objects_per_class: np.ndarray  # int [classes]: objects to be found, without ignored ones

    @property
    def object_count(self) -> int:
        return int(self.objects_per_class.sum())


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    boxes = np.asarray(boxes, np.float64).reshape(-1, 4)
    return np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1)


def class_ids(detections: Sequence[Detections], classes: Sequence[str] | None) -> list[np.ndarray]:
    """Each detection's index in `classes`, matched by name; -1 for a class that is not there."""
    if classes is None:
        return [np.asarray(found.class_id, int) for found in detections]
    ids = {class_key(name): index for index, name in reversed(list(enumerate(classes)))}
    return [np.array([ids.get(class_key(name), -1) for name in found.labels], int) for found in detections]


def match_detections(
    examples: Sequence[Example],
    detections: Sequence[Detections],
    classes: Sequence[str] | None = None,
    iou: float = 0.5,
) -> Matches:
    """Matches each photo's detections to its objects. Those on difficult objects or crowds are removed.

    With the examples' `classes`, detections are matched by name. Without, both must use the same ids.
    """
    rows = [np.zeros((0, 3))]
    labels = [np.zeros(0, int)]
    for example, found, ids in zip(examples, detections, class_ids(detections, classes), strict=True):
        order = np.argsort(-found.confidence, kind="stable")
        claimed, ignored = match_photo(example, found.xyxy[order], ids[order], iou)
        rows.append(
            np.stack([found.confidence[order], ids[order], claimed >= 0], 1)[~ignored & (ids[order] >= 0)]
        )
        labels.append(example.labels[~example.ignored])
    table = np.concatenate(rows)
    table = table[np.argsort(-table[:, 0], kind="stable")]
    counts = np.bincount(np.concatenate(labels), minlength=len(classes or ()))
    return Matches(table[:, 0], table[:, 1].astype(int), table[:, 2] > 0, counts)


def match_photo(
    example: Example, boxes: np.ndarray, ids: np.ndarray, iou: float
) -> tuple[np.ndarray, np.ndarray]:
    """(the object found or -1, ignored) for detections in falling order of confidence."""
    claimed = np.full(len(boxes), -1)
    if not len(boxes) or not len(example.boxes):
        return claimed, claimed >= 0
    # Against a crowd, the overlap is the share of the detection that lies inside it.
    overlaps = mask.iou(to_xywh(boxes), to_xywh(example.pixel_boxes), example.crowd.astype(np.uint8))
    # The margin keeps an overlap of exactly one half a match, although boxes are stored as float32.
    overlaps[(ids[:, None] != example.labels) | (overlaps < iou - 1e-6)] = 0
    in_crowd = overlaps[:, example.crowd].any(axis=1)
    overlaps[:, example.crowd] = 0
    best, hit = overlaps.argmax(axis=1), overlaps.any(axis=1)
    on_difficult = hit & example.ignored[best]
    claims = np.flatnonzero(hit & ~on_difficult)
    objects, firsts = np.unique(best[claims], return_index=True)
    claimed[claims[firsts]] = objects
    return claimed, on_difficult | (in_crowd & (claimed < 0))
