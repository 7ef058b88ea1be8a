import math

import keras
import numpy as np
import pytest
import tensorflow as tf

from ssd_tf.config import LossConfig, PriorConfig
from ssd_tf.model.losses import DetectionLoss
from ssd_tf.model.postprocess import Postprocess
from ssd_tf.model.priors import Priors, make_priors

PAPER = {"matching": "overlap", "kind": "multibox", "box_weight": 1}
CHOICES = [{"matching": m, "kind": k} for m in ("overlap", "task_aligned") for k in ("multibox", "focal")]
BOXES = [
    [[0.11, 0.13, 0.42, 0.47], [0.52, 0.41, 0.93, 0.86], [0.7, 0.05, 0.78, 0.16]],
    [[0.23, 0.31, 0.66, 0.74]],
]
LABELS = [[0, 2, 1], [1]]


def loss_layer(**settings):
    return DetectionLoss(LossConfig(**settings), 64, (0.1, 0.2))


def outputs(columns=4):
    priors = make_priors(PriorConfig(sizes=(0.2, 0.8), ratios=((),)), [8], 64)  # Squares of 0.2 and 0.4.
    return {
        "logits": tf.constant(2 * np.sin(np.arange(256 * columns) * 1.7).reshape(2, 128, columns), "float32"),
        "offsets": tf.constant(1.5 * np.cos(np.arange(256 * 4) * 0.9).reshape(2, 128, 4), "float32"),
        "priors": tf.constant([priors, priors]),
    }


def objects(slots=3, boxes=BOXES, labels=LABELS, ignored=False):
    # Padding holds a plausible box, so that only its label can keep it out.
    return {
        "boxes": tf.constant([row + [[0.2, 0.2, 0.6, 0.6]] * (slots - len(row)) for row in boxes]),
        "labels": tf.constant([row + [-1] * (slots - len(row)) for row in labels]),
        "ignored": tf.fill((2, slots), ignored),
    }


def test_multibox_loss_equals_torchvisions():
    """The values are those of torchvision 0.29's `SSD.compute_loss` on the same tensors."""
    class_loss, box_loss = loss_layer(**PAPER)(outputs(), objects())
    assert [float(class_loss), float(box_loss)] == pytest.approx([13.8982, 3.2340], abs=1e-4)


def test_each_photo_mines_its_three_hardest_negatives_a_positive():
    layer, raw = loss_layer(**PAPER), outputs()
    targets = layer.assign(raw, objects())
    mined, positive = layer.mine_negatives(raw["logits"], targets).numpy(), targets.quality.numpy() > 0
    assert (positive.sum(1).tolist(), mined.sum(1).tolist()) == ([6, 2], [18, 6])
    background = tf.nn.softmax(raw["logits"])[..., 0].numpy()
    for row in range(2):
        assert background[row, mined[row]].max() <= background[row, ~mined[row] & ~positive[row]].min()


def test_priors_in_the_ignore_band_are_never_negatives():
    raw = outputs()
    near = (
        keras.ops.convert_to_numpy(loss_layer(**PAPER, positive_iou=0.3).assign(raw, objects()).quality) > 0
    )
    for negative_iou, expected in ((None, True), (0.3, False)):
        layer = loss_layer(**PAPER, negative_iou=negative_iou, negatives_per_positive=100)
        mined = layer.mine_negatives(raw["logits"], layer.assign(raw, objects())).numpy()
        assert (mined & near).any() == expected
        assert mined[~near].all()


def test_focal_loss_by_hand():
    raw = {"logits": tf.zeros((1, 2, 1)), "offsets": tf.zeros((1, 2, 4))}
    raw["priors"] = tf.constant([[[0, 0, 0.4, 0.4], [0.6, 0.6, 1, 1]]])
    one = {
        "boxes": tf.constant([[[0, 0, 0.4, 0.3]]]),
        "labels": tf.constant([[0]]),
        "ignored": tf.constant([[False]]),
    }
    expected = [math.log(2) * (0.25**2 + 0.5**2), 2 * 0.75 * 0.25]  # The IoU is 0.75 and both scores 0.5.
    assert [float(part) for part in loss_layer()(raw, one)] == pytest.approx(expected, rel=1e-5)


def perfect_batch(counts):
    """One photo whose priors are each exactly one object, with `counts[c]` of class c."""
    labels = np.repeat(np.arange(len(counts)), counts)
    left = np.arange(len(labels)) / len(labels)
    boxes = tf.constant(np.stack([left, 0 * left, left + 1 / len(labels), 1 + 0 * left], -1)[None], "float32")
    raw = {"logits": tf.zeros((1, len(labels), len(counts))), "offsets": 0 * boxes, "priors": boxes}
    return raw, {"boxes": boxes, "labels": tf.constant([labels]), "ignored": tf.constant([labels < 0])}


def pull_on_each_class(counts, **settings):
    """The size of the gradient on the scores of each class, whose logits are all alike."""
    raw, truth = perfect_batch(counts)
    with tf.GradientTape() as tape:
        tape.watch(raw)
        loss = DetectionLoss(LossConfig(**settings), 4096, (0.1, 0.2))(raw, truth)[0]
    return np.abs(tape.gradient(loss, raw["logits"])).mean((0, 1))


@pytest.mark.parametrize(("balance", "ratio"), [(0, 1), (0.5, 7**0.5), (1, 7)])
def test_a_class_with_a_tenth_of_the_objects_weighs_more(balance, ratio):
    common, rare = pull_on_each_class([40, 4], balance=balance)
    assert rare / common == pytest.approx(ratio, rel=1e-4)


def test_a_rare_class_weighs_alike_in_a_batch_that_lacks_it():
    _, present, absent = pull_on_each_class([40, 1, 0])
    assert present == pytest.approx(absent, rel=1e-4)


def test_balance_changes_nothing_for_equal_classes_or_an_empty_batch():
    for batch in (perfect_batch([5, 5]), (outputs(), objects(1, [[], []], [[], []]))):
        np.testing.assert_allclose(loss_layer()(*batch), loss_layer(balance=0)(*batch), rtol=1e-4)


@pytest.mark.parametrize("choice", CHOICES, ids=str)
def test_padding_changes_no_loss(choice):
    layer = loss_layer(**choice)
    np.testing.assert_allclose(layer(outputs(), objects(3)), layer(outputs(), objects(40)), rtol=1e-6)


@pytest.mark.parametrize("choice", CHOICES, ids=str)
def test_no_objects_give_a_finite_loss_and_gradients(choice):
    raw, empty = outputs(), objects(1, [[], []], [[], []])
    empty["boxes"] *= 0
    with tf.GradientTape() as tape:
        tape.watch(raw)
        loss = sum(loss_layer(**choice)(raw, empty))
    assert all(np.isfinite(part).all() for part in tape.gradient(loss, [raw["logits"], raw["offsets"]]))
    assert (float(loss) == 0) if choice["kind"] == "multibox" else (0 < float(loss) < math.inf)


def test_an_ignored_region_excuses_only_its_own_class():
    raw, crowds = outputs(3), objects(1, [[[0.0, 0.0, 1.0, 1.0]]] * 2, [[1], [1]], ignored=True)
    with tf.GradientTape() as tape:
        tape.watch(raw)
        loss = sum(loss_layer()(raw, crowds))
    assert (tape.gradient(loss, raw["logits"]).numpy() != 0).any(axis=(0, 1)).tolist() == [True, False, True]


@pytest.mark.parametrize(
    "layer",
    [loss_layer(**PAPER), Postprocess((0.1, 0.3), 0.2, 0.4, 7, True), Priors(PriorConfig(clip=True), 96)],
    ids=type,
)
def test_layers_serialise(layer):
    copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(layer))
    assert type(copy) is type(layer)
    assert copy.get_config() == layer.get_config()
