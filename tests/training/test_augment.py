import numpy as np
import pytest
import tensorflow as tf

from ssd_tf.config import AugmentConfig
from ssd_tf.model.boxes import iou
from ssd_tf.training import crops
from ssd_tf.training.adaptation import SteadyAugment
from ssd_tf.training.augment import augment
from ssd_tf.training.dice import Dice

SIDE = 96


def batch(seed, photos=8):
    """Black photos with one pure red, green and blue rectangle each; the label is the colour."""
    rng = np.random.default_rng(seed)
    images, boxes = np.zeros((photos, 90, 120, 3), "uint8"), np.zeros((photos, 4, 4), "float32")
    for photo, colour in np.ndindex(photos, 3):
        left, top = 40 * colour + rng.integers(2, 10), rng.integers(2, 40)
        right, bottom = left + rng.integers(20, 29), top + rng.integers(24, 48)
        images[photo, top:bottom, left:right, colour] = 255
        boxes[photo, colour] = left / 120, top / 90, right / 120, bottom / 90
    labels = np.tile(np.int32([0, 1, 2, -1]), (photos, 1))
    objects = {"boxes": boxes, "labels": labels, "ignored": labels == 1}
    return tf.constant(images), {key: tf.constant(value) for key, value in objects.items()}


@pytest.mark.parametrize("recipe", ["mosaic", "paper", "none"])
@pytest.mark.parametrize("seed", range(4))
def test_boxes_stay_on_their_objects(recipe, seed):
    images, objects = augment(*batch(seed), AugmentConfig(recipe=recipe, colour=0), SIDE, seed, step=seed)
    boxes, labels, ignored = (objects[key].numpy() for key in ("boxes", "labels", "ignored"))
    assert images.shape == (8, SIDE, SIDE, 3)
    assert (labels >= 0).sum() >= 8
    np.testing.assert_array_equal(ignored[labels >= 0], labels[labels >= 0] == 1)
    for photo, slot in zip(*np.nonzero(labels >= 0), strict=True):
        left, top, right, bottom = (boxes[photo, slot] * SIDE).round().astype(int)
        assert 0 <= left <= right <= SIDE and 0 <= top <= bottom <= SIDE
        assert (
            images[
                photo, top + 2 : max(bottom - 2, 0), left + 2 : max(right - 2, 0), labels[photo, slot]
            ].numpy()
            > 200
        ).all()


@pytest.mark.parametrize("recipe", ["mosaic", "paper"])
def test_boxes_are_as_large_as_their_objects(recipe):
    images, objects = augment(*batch(1), AugmentConfig(recipe=recipe, colour=0, mosaic=0), SIDE)
    for photo, slot in zip(*np.nonzero(objects["labels"].numpy() >= 0), strict=True):
        rows, columns = np.nonzero(images[photo, :, :, objects["labels"][photo, slot]] > 140)
        if len(rows):
            extent = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            np.testing.assert_allclose(objects["boxes"][photo, slot] * SIDE, extent, atol=1.01)


def test_mosaics_join_photos_until_turned_off():
    def most_objects(early):
        objects = augment(*batch(0), AugmentConfig(scale=(0.5, 0.6)), SIDE, early=early)[1]
        return (objects["labels"].numpy() >= 0).sum(1).max()

    assert (most_objects(True) > 6, most_objects(False)) == (True, 3)


def test_a_steady_camera_keeps_its_frame_in_half_the_photos_and_then_in_all():
    images, objects = batch(0, 64)

    def uncropped(early):
        config = SteadyAugment(mosaic=0, mirror=False)
        boxes = augment(images, objects, config, SIDE, early=early)[1]["boxes"]
        return np.isclose(boxes[:, 0], objects["boxes"][:, 0]).all(1).mean()

    assert (uncropped(True), uncropped(False)) == (pytest.approx(0.5, abs=0.15), 1)


@pytest.mark.parametrize(("kind", "ignored"), [(AugmentConfig, False), (SteadyAugment, True)])
def test_a_steady_camera_ignores_what_a_crop_cuts(kind, ignored):
    labels = np.zeros((16, 1), "int32")
    objects = {
        "boxes": np.tile(np.float32([0, 0, 1, 1]), (16, 1, 1)),
        "labels": labels,
        "ignored": labels > 0,
    }
    kept = augment(tf.zeros((16, 8, 8, 3)), objects, kind(scale=(1.4, 1.4), aspect=1, mosaic=0), 8)[1]
    assert kept["ignored"].numpy().any() == ignored
    assert (kept["labels"].numpy() == 0).all()


def test_no_object_of_a_crowded_photo_is_cut():
    corners = np.random.default_rng(0).uniform(0.1, 0.8, (1, 300, 2)).astype("float32")
    objects = {"boxes": np.concatenate([corners, corners + 0.05], -1), "labels": np.zeros((1, 300), "int32")}
    objects["ignored"] = np.zeros((1, 300), bool)
    kept = augment(tf.zeros((1, 32, 32, 3)), objects, AugmentConfig(scale=(0.6, 0.7)), 32)[1]
    assert (kept["labels"].numpy() >= 0).sum() == 300


def test_a_seed_and_step_decide_the_result():
    first, again, later = (
        augment(*batch(0), AugmentConfig(), SIDE, 3, step)[0].numpy() for step in (5, 5, 6)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, later)
    assert first.min() >= 0 and first.max() <= 255


def test_the_papers_windows():
    assert crops.LEAST_IOUS[1:] == (0.1, 0.3, 0.5, 0.7, 0.9, 0)
    boxes, labels = tf.constant([[[0.2, 0.2, 0.7, 0.8]]] * 2000), tf.zeros((2000, 1), "int32")
    windows, kept = crops.paper_windows(Dice(2000, 0, 0, 216), boxes, labels)
    width, height = (windows[:, 2:] - windows[:, :2]).numpy().T
    assert min(width.min(), height.min()) == pytest.approx(0.3, abs=0.02)
    assert max(width.max(), height.max()) == pytest.approx(4, abs=0.03)
    assert np.maximum(width / height, height / width).max() == pytest.approx(2, abs=0.02)
    assert (kept.numpy() == 0).all()
    assert np.max(iou(windows, boxes[:, 0])) > 0.9
    # With no object no crop will do, which leaves the zoom-out: half the photos.
    canvases, _ = crops.paper_windows(Dice(2000, 0, 0, 216), boxes, labels - 1)
    assert np.mean(canvases[:, 2] - canvases[:, 0] > 1.0001) == pytest.approx(0.5, abs=0.04)


def test_the_paper_zooms_out_onto_the_mean_colour_and_keeps_centred_objects():
    images, objects = augment(*batch(0, 32), AugmentConfig(recipe="paper"), SIDE)
    assert np.isclose(images, [123.675, 116.28, 103.53], atol=0.01).all(-1).mean() > 0.05
    counts = (objects["labels"].numpy() >= 0).sum(1)
    assert (counts.min(), counts.max()) == (1, 3)
