"""Runs a detector over a split and scores it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from ssd_tf.data.records import Example, Split
from ssd_tf.lite.detections import Detections
from ssd_tf.lite.handoff import map_ahead
from ssd_tf.scoring.scores import Scores, score


class AnyDetector(Protocol):
    @property
    def classes(self) -> Sequence[str]: ...

    @property
    def input_size(self) -> tuple[int, int]: ...

    def __call__(self, image: Any, /, threshold: float) -> Detections: ...


def detect_examples(detector: AnyDetector, examples: Iterable[Example]) -> Iterator[Detections]:
    """Everything the detector finds in each photo, in that photo's own pixels."""
    for example, image in map_ahead(lambda each: (each, each.load(detector.input_size)), examples):
        found = detector(image, threshold=0.0)
        scale = np.array([example.width / image.shape[1], example.height / image.shape[0]] * 2, np.float32)
        yield replace(found, xyxy=found.xyxy * scale)


def score_detector(detector: AnyDetector, split: Split, coco: bool = True) -> Scores:
    """Classes are matched by name. One that the detector lacks scores 0."""
    return score(split.examples, list(detect_examples(detector, split.examples)), split.classes, coco)
