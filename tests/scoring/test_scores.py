from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ssd_tf import Detections, load_dataset
from ssd_tf.data.records import Example
from ssd_tf.scoring import match_detections, score
from ssd_tf.scoring.models import score_detector
from tests.data import writers
from tests.data.kit import photo
from tests.data.writers import Labelled

CLASSES = ("cat", "dog")


def cell(n):
    """Boxes that do not touch each other."""
    return [n % 40 * 25, n // 40 * 25, n % 40 * 25 + 20, n // 40 * 25 + 20]


def example(boxes, labels=None, difficult=(), crowd=()):
    rows = np.arange(len(boxes))
    return Example(
        Path("a.jpg"),
        1000,
        700,
        (np.reshape(boxes, (-1, 4)) / [1000, 700, 1000, 700]).astype(np.float32),
        np.int32(labels or [0] * len(boxes)),
        np.isin(rows, [*difficult, *crowd]),
        np.isin(rows, crowd),
    )


def found(boxes, ids=None, classes=CLASSES):
    """Most confident first."""
    confidence = np.linspace(0.9, 0.1, len(boxes), dtype=np.float32)
    return Detections(
        np.float32(boxes).reshape(-1, 4), confidence, np.int64(ids or [0] * len(boxes)), classes
    )


def test_by_hand():
    # Right, repeated, wrong, right, of 4 objects: precision 1 up to recall 1/4, then 1/2 up to 1/2.
    scores = score([example([cell(n) for n in range(4)])], [found([cell(n) for n in (0, 0, 9, 1)])], CLASSES)
    assert scores.per_class == {"cat": 37.5}
    assert scores.ap50_11point == pytest.approx(100 * (3 + 3 / 2) / 11)
    assert [scores.ap, scores.coco_ap50] == pytest.approx([100 * (26 + 25 / 2) / 101] * 2)


def test_a_recall_of_three_in_ten_reaches_the_fourth_point():
    scores = score(
        [example([cell(n) for n in range(10)])], [found([cell(n) for n in range(3)])], CLASSES, False
    )
    assert scores.ap50_11point == pytest.approx(400 / 11)
    assert scores.ap is None


@pytest.mark.parametrize(("right", "ap50"), [(53, 100), (53.1, 0)])
def test_an_overlap_of_exactly_one_half_counts(right, ap50):
    scores = score([example([[13, 7, 33, 27]])], [found([[13, 7, right, 27]])], CLASSES)
    assert scores.ap50 == pytest.approx(ap50) == scores.coco_ap50


def test_difficult_objects_and_crowds_count_neither_way():
    truth = example(
        [cell(0), cell(1), cell(2), [0, 0, 20, 20], [500, 0, 900, 400]], difficult=[1, 2], crowd=[3, 4]
    )
    detections = found([cell(1), cell(21), cell(22), cell(0)])
    scores = score([truth], [detections], CLASSES)
    assert (scores.ap50, scores.ap, scores.objects) == (100, pytest.approx(100), {"cat": 1})
    matches = match_detections([truth], [detections])
    assert (matches.true_positive.tolist(), matches.object_count) == ([True], 1)


def test_a_part_of_a_difficult_object_is_still_wrong():
    truth = example([cell(0), [500, 0, 900, 400]], difficult=[1])
    scores = score([truth], [found([cell(21), cell(0)])], CLASSES)
    assert (scores.ap50, scores.ap) == (50, pytest.approx(50))


def test_300_objects_in_a_photo_are_all_scored():
    boxes = [cell(n) for n in range(300)]
    scores = score([example(boxes)], [found(boxes)], CLASSES)
    assert (scores.ap50, scores.ap) == pytest.approx((100, 100))


def test_names_decide_and_a_class_never_found_scores_0():
    detections = found([cell(5), cell(1)], [0, 1], classes=("emu", "Dog "))
    scores = score([example([cell(0), cell(1)], [0, 1]), example([])], [detections, found([])], CLASSES)
    assert scores.per_class == {"cat": 0, "dog": 100}
    assert (scores.ap50, scores.ap) == pytest.approx((50, 50))


def test_nothing_found_or_nothing_to_find():
    assert score([example([cell(0)])], [found([])], CLASSES).ap == 0
    assert score([example([])], [found([cell(0)])], CLASSES).per_class == {}


def test_coco_ap_is_what_pycocotools_gives_by_default():
    rng = np.random.default_rng(0)
    labelled, examples, detections, results = [], [], [], []
    for index in range(20):
        corners = rng.integers(0, 300, (6, 2))
        boxes, labels = np.hstack([corners, corners + rng.integers(20, 200, (6, 2))]), [0, 1] * 3
        rows = [(CLASSES[label], *box) for label, box in zip(labels, boxes.tolist(), strict=True)]
        labelled.append(Labelled("a.jpg", 1000, 700, rows))
        examples.append(example(boxes, labels))
        near = (np.tile(boxes, (2, 1)) + rng.uniform(-9, 9, (12, 4))).astype(np.float32)
        detections.append(Detections(near, rng.random(12), np.int64(labels * 2), CLASSES))
        for (x1, y1, x2, y2), sure, label in zip(near, detections[-1].confidence, labels * 2, strict=True):
            results.append([index, x1, y1, x2 - x1, y2 - y1, sure, 3 * label])
    truth = COCO()
    truth.dataset = writers.coco_document(labelled) | {"info": {}}
    for entry in truth.dataset["annotations"]:
        entry.update(id=entry["id"] + 1, iscrowd=0, area=entry["bbox"][2] * entry["bbox"][3])
    truth.createIndex()
    reference = COCOeval(truth, truth.loadRes(np.array(results)), "bbox")
    reference.evaluate(), reference.accumulate(), reference.summarize()
    scores = score(examples, detections, CLASSES)
    assert [scores.ap, scores.coco_ap50] == pytest.approx(100 * reference.stats[:2])


def test_a_detector_sees_a_reduced_photo_and_is_scored_in_full_pixels(tmp_path):
    photo(tmp_path / "a.jpg", (400, 200))
    writers.voc(tmp_path, [Labelled("a.jpg", 400, 200, [("dog", 100, 100, 200, 200)])])

    class Fixed:
        classes, input_size = CLASSES, (50, 50)

        def __call__(self, image, threshold):
            assert image.shape == (50, 100, 3)
            return found([[25, 25, 50, 50]], [1])

    assert score_detector(Fixed(), load_dataset(tmp_path).val).ap == pytest.approx(100)
