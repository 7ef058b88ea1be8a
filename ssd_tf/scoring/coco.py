"""COCO AP, computed by faster-coco-eval, which gives pycocotools' figures several times sooner."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from ssd_tf.data.records import Example
from ssd_tf.lite.detections import Detections
from ssd_tf.scoring.matching import class_ids, to_xywh


def coco_ap(
    examples: Sequence[Example], detections: Sequence[Detections], classes: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's AP over IoU 0.5 to 0.95, and at 0.5, in percent; negative where it has no objects."""
    truths, found = [], []
    for photo, (example, result, ids) in enumerate(
        zip(examples, detections, class_ids(detections, classes), strict=True)
    ):
        # Rounding undoes float32 storage, so that an overlap exactly on a threshold stays on it.
        boxes = to_xywh(example.pixel_boxes.round(3)).tolist()
        for box, label, ignored, crowd in zip(
            boxes, example.labels.tolist(), example.ignored, example.crowd, strict=True
        ):
            # COCO has no "difficult", but it ignores an object whose area is out of range.
            truths.append(_entry(photo, label, box, area=-1 if ignored else 1, iscrowd=int(crowd)))
        for box, label, confidence in zip(
            to_xywh(result.xyxy).tolist(), ids.tolist(), result.confidence.tolist(), strict=True
        ):
            if label >= 0:
                found.append(_entry(photo, label, box, area=1, score=confidence))
    evaluation = COCOeval_faster(*(_index(e, len(examples), len(classes)) for e in (truths, found)), "bbox")
    evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, 2]], ["all"]
    evaluation.params.maxDets = [max(len(found), 1)]  # its usual 100 would cut crowded photos short
    evaluation.evaluate()
    evaluation.accumulate()
    precision = 100 * evaluation.eval["precision"][..., 0, 0]  # [IoU, recall, class]
    return precision.mean(axis=(0, 1)), precision[0].mean(axis=0)


def _entry(photo: int, label: int, box: list[float], **more: float) -> dict[str, Any]:
    return {"image_id": photo, "category_id": label, "bbox": box, **more}


def _index(entries: list[dict[str, Any]], photos: int, classes: int) -> COCO:
    for number, entry in enumerate(entries, start=1):  # an id of 0 would read as "not matched"
        entry["id"] = number
    index = COCO()
    index.dataset = {
        "images": [{"id": photo} for photo in range(photos)],
        "categories": [{"id": label} for label in range(classes)],
        "annotations": entries,
    }
    index.createIndex()
    return index
