import math

import numpy as np
import pytest

from ssd_tf.model.boxes import contains, decode, encode, iou


def random_boxes(rng, *shape):
    corner = rng.uniform(0, 0.7, (*shape, 2))
    return np.concatenate([corner, corner + rng.uniform(0.01, 0.3, (*shape, 2))], -1).astype("float32")


def test_offsets_have_the_published_form():
    offsets = encode(np.float32([0.3, 0.2, 0.7, 0.3]), np.float32([0.3, 0.3, 0.5, 0.5]), (0.1, 0.2))
    np.testing.assert_allclose(offsets, [5, -7.5, math.log(2) / 0.2, math.log(0.5) / 0.2], rtol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_decode_undoes_encode(seed):
    rng = np.random.default_rng(seed)
    boxes, priors, variances = (
        random_boxes(rng, 3, 50),
        random_boxes(rng, 50),
        rng.uniform(0.05, 1, 2).tolist(),
    )
    np.testing.assert_allclose(decode(encode(boxes, priors, variances), priors, variances), boxes, atol=1e-5)


@pytest.mark.parametrize(
    ("other", "plain", "generalised"),
    [
        ([0, 0, 2, 2], 1, 1),
        ([1, 1, 3, 3], 1 / 7, 1 / 7 - 2 / 9),
        ([4, 0, 6, 2], 0, -1 / 3),
        ([1, 1, 1, 1], 0, 0),
    ],
)
def test_iou(other, plain, generalised):
    pair = np.float32([0, 0, 2, 2]), np.float32(other)
    assert [float(iou(*pair)), float(iou(*pair, True))] == pytest.approx([plain, generalised], abs=1e-6)


def test_a_small_box_can_be_grown_to_hold_a_point():
    box, point = np.float32([0.5, 0.5, 0.51, 0.51]), np.float32([0.52, 0.5])
    assert not contains(box, point)
    assert contains(box, point, least_side=0.04)
