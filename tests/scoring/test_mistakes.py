from pathlib import Path

import numpy as np

from ssd_tf import Detections
from ssd_tf.data.records import Example
from ssd_tf.scoring.mistakes import find_mistakes

CLASSES = ("cat", "dog")


def column(index):
    return [index / 10, 0, (index + 1) / 10, 1]


def photo(labels, ignored=()):
    boxes, flags = (
        np.float32([column(i) for i in range(len(labels))]).reshape(-1, 4),
        np.zeros(len(labels), bool),
    )
    return Example(Path(), 100, 100, boxes, np.int32(labels), np.isin(range(len(labels)), ignored), flags)


def found(*rows):
    """Each row is a column of the photo, a class and a score."""
    places, labels, scores = zip(*rows, strict=True)
    boxes = np.float32([column(place) for place in places])
    return Detections.from_normalised(boxes, np.float32(scores), np.int32(labels), CLASSES, 100, 100)


def test_each_kind_of_mistake_is_counted_once():
    examples = [photo([0, 0, 1, 1], ignored=[3]), photo([]), photo([])]
    detections = [
        # Found, found twice, a cat taken for a dog, a dog under the threshold, and a difficult dog.
        found((0, 0, 0.9), (0, 0, 0.8), (1, 1, 0.7), (2, 1, 0.4), (3, 1, 0.9)),
        found((5, 1, 0.6), (6, 1, 0.6), (7, 1, 0.6)),
        found((5, 1, 0.1)),
    ]
    mistakes = find_mistakes(examples, detections, CLASSES, 0.5)
    assert mistakes.confusion.tolist() == [[1, 1, 0], [0, 0, 1], [1, 3, 0]]
    assert mistakes.photos[0].missed.tolist() == [1, 2]
    assert mistakes.photos[0].false_alarms.labels == ["cat", "dog"]
    assert mistakes.false_alarms_per_empty_photo == 1.5


def test_false_alarms_take_the_ids_of_the_data_so_that_a_class_has_one_colour():
    mistakes = find_mistakes([photo([])], [found((0, 0, 0.9))], CLASSES[::-1], 0.5)
    alarms = mistakes.photos[0].false_alarms
    assert (alarms.labels, alarms.class_id.tolist()) == (["cat"], [1])
