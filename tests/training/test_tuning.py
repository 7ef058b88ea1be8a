"""What training chooses from the data: score calibration, priors and epochs."""

from pathlib import Path

import numpy as np
import pytest

from ssd_tf import SSD, fit_priors, load_config
from ssd_tf.config import AugmentConfig
from ssd_tf.data.records import Example, Split
from ssd_tf.model.boxes import iou
from ssd_tf.scoring import Matches
from ssd_tf.training.adaptation import suited_augmentation
from ssd_tf.training.calibration import calibrate, fit_calibration
from ssd_tf.training.optimizer import default_epochs


def timid_matches():
    """Scores around 0.3 that are right 1 time in 2, and 3 times in 4 at 0.43."""
    rng = np.random.default_rng(0)
    logits = np.sort(rng.normal(-0.85, 1.2, 20_000))[::-1]
    right = rng.random(len(logits)) < 1 / (1 + np.exp(-2 * (logits + 0.85)))
    return Matches(1 / (1 + np.exp(-logits)), np.zeros(len(logits), int), right, np.array([right.sum()]))


def test_calibration_moves_the_best_f1_to_one_half():
    matches = timid_matches()
    scale, bias = fit_calibration(matches)
    f1 = 2 * np.cumsum(matches.true_positive) / (np.arange(1, 20_001) + matches.object_count)
    best = matches.confidence[f1.argmax()]
    assert best < 0.3
    assert 1 / (1 + np.exp(-scale * np.log(best / (1 - best)) - bias)) == pytest.approx(0.5, abs=0.06)
    assert scale == pytest.approx(2, abs=0.2)


def test_calibration_is_folded_into_the_logits():
    model, image = SSD(["a"], load_config(assignments=["image_size=64"])), np.full((1, 64, 64, 3), 9.0)
    before, (scale, bias) = model(image)["logits"], fit_calibration(timid_matches())
    calibrate(model, timid_matches())
    np.testing.assert_allclose(model(image)["logits"], scale * before + bias, rtol=1e-4, atol=1e-4)


def test_a_model_that_finds_nothing_is_left_alone():
    nothing = Matches(np.zeros(0), np.zeros(0, int), np.zeros(0, bool), np.array([5]))
    assert fit_calibration(nothing) == (1, 0)


def test_fitted_priors_reach_a_rare_small_class():
    corners = np.random.default_rng(0).uniform(0, 0.6, (210, 2))
    labels = (np.arange(210) < 10).astype("int32")
    boxes = np.hstack([corners, corners + np.where(labels, 0.07, 0.35)[:, None]]).astype("float32")
    split = Split([Example(Path(), 9, 9, boxes, labels, labels < 0, labels < 0)], ["large", "small"])

    def best_overlaps(config):
        best = np.max(iou(boxes[:, None], SSD(split.classes, config).get_layer("priors").boxes), 1)
        return best[labels == 0].mean(), best[labels == 1].mean()

    stock = load_config("ssdlite320")
    assert best_overlaps(stock)[1] < 0.15
    assert min(best_overlaps(fit_priors(stock, split))) > 0.5


def test_epochs_fall_as_the_data_grows():
    assert [default_epochs(photos) for photos in (5, 225, 3600, 100_000)] == [300, 120, 30, 20]


@pytest.mark.parametrize(
    ("spread", "settings", "mosaic"),
    [(0.1, {}, 0), (0.6, {}, 0.5), (0.1, {"adapt": False}, 0.5), (0.1, {"mosaic": 0.25}, 0.25)],
)
def test_augmentation_is_gentle_where_each_class_keeps_to_one_size(spread, settings, mosaic):
    labels = np.arange(200, dtype="int32") % 2
    sides = np.where(labels, 0.02, 0.2) * np.exp(np.random.default_rng(0).normal(0, spread, 200))
    boxes = np.outer(sides, [0, 0, 1, 1]).astype("float32")
    examples = [Example(Path(), 9, 9, boxes, labels, labels < 0, labels < 0)]
    assert suited_augmentation(AugmentConfig(**settings), examples).mosaic == mosaic
    assert suited_augmentation(AugmentConfig(), []) == AugmentConfig()
