import numpy as np
import pytest

from ssd_tf.config import PriorConfig
from ssd_tf.model.boxes import centres_and_sizes
from ssd_tf.model.matching import match_by_overlap, match_task_aligned
from ssd_tf.model.priors import make_priors


def owners(overlap, least_iou=0.5, valid=None):
    """Each prior's object, or -1."""
    overlap = np.float32(overlap)[None]
    valid = np.ones(overlap.shape[:2], bool) if valid is None else np.array([valid])
    owner, quality = match_by_overlap(overlap, valid, least_iou)
    return np.where(quality[0] > 0, owner[0], -1).tolist()


def test_the_worked_example():
    overlap = [
        [0.1, 0.3, 0.4, 0.21, 0.34, 0.76, 0.91, 0.01, 0.87],
        [0.2, 0.1, 0.45, 0.33, 0.12, 0.8, 0.1, 0.4, 0.123],
    ]
    labels = [7, 1, -1]
    assert [labels[owner] + 1 for owner in owners(overlap)] == [0, 0, 0, 0, 0, 2, 8, 0, 8]
    assert owners(overlap, least_iou=1) == [-1, -1, -1, -1, -1, 1, 0, -1, -1]


def test_the_loser_of_a_collision_takes_its_next_best():
    assert owners([[0.4, 0.1, 0.3], [0.9, 0.0, 0.8]]) == [1, -1, 0]


def test_an_iou_of_exactly_one_half_matches():
    assert owners([[0.9, 0.5, 0.49]]) == [0, 0, -1]


def test_padding_takes_nothing_and_spare_objects_end_the_search():
    assert owners([[0.9, 0.8], [0.1, 0.2]], valid=[False, True]) == [-1, 1]
    assert owners(np.full((4, 2), 0.3)) == [0, 1]


@pytest.mark.parametrize("seed", range(10))
def test_every_object_gets_the_prior_that_a_greedy_search_gives_it(seed):
    overlap = (np.random.default_rng(seed).random((12, 15)) ** 3).astype("float32")
    expected, left = [-1] * 15, overlap.copy()
    for _ in range(12):
        row, column = np.unravel_index(left.argmax(), left.shape)
        expected[column], left[row], left[:, column] = row, -1, -1
    assert owners(overlap, least_iou=1) == expected


@pytest.mark.parametrize("seed", range(5))
def test_task_aligned_matching_reaches_each_of_300_objects_however_small(seed):
    rng = np.random.default_rng(seed)
    priors = make_priors(PriorConfig(), [36, 18, 9, 5], 288)
    grid = np.stack(np.meshgrid(np.linspace(0.03, 0.97, 20), np.linspace(0.03, 0.97, 15)), -1).reshape(
        1, -1, 2
    )
    halves = rng.uniform(0.5, 5, grid.shape) / 288
    boxes = np.concatenate([grid - halves, grid + halves], -1).astype("float32")
    scores = rng.uniform(0.01, 1, (1, 300, len(priors))).astype("float32")
    centres = centres_and_sizes(priors)[0]
    owner, quality = match_task_aligned(
        boxes, np.ones((1, 300), bool), priors[None], scores, centres, 10 / 288
    )
    assert set(owner.numpy()[quality.numpy() >= 0.099]) == set(range(300))


def test_task_aligned_quality_peaks_at_the_best_iou():
    box = np.float32([[[0, 0, 1, 1]]])
    predicted = np.float32([[[0, 0, 1, 0.8], [0, 0, 1, 0.4], [0, 0, 1, 1]]])
    centres = np.float32([[0.5, 0.5], [0.5, 0.5], [2, 2]])
    _, quality = match_task_aligned(
        box, np.array([[True]]), predicted, np.float32([[[0.25, 1, 1]]]), centres, 0
    )
    np.testing.assert_allclose(quality[0], [0.8, 0.8 * 2 / 64, 0], rtol=1e-5)
