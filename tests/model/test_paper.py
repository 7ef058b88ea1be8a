"""The published SSD's network, priors and settings, with each value written out."""

import functools
import math

import numpy as np
import pytest

from ssd_tf import SSD, UserError, load_config
from ssd_tf.config import PriorConfig
from ssd_tf.model.boxes import centres_and_sizes
from ssd_tf.model.priors import cell_shapes, make_priors
from ssd_tf.training.optimizer import make_optimizer

CLASSES = [f"class {index}" for index in range(20)]


@functools.cache
def build(preset):
    return SSD(CLASSES, load_config(preset))


@pytest.mark.parametrize(
    ("preset", "cells", "a_cell", "priors"),
    [
        ("ssd300", (38, 19, 10, 5, 3, 1), [4, 6, 6, 6, 4, 4], 8732),
        ("ssd512", (64, 32, 16, 8, 4, 2, 1), [4, 6, 6, 6, 6, 4, 4], 24564),
        ("ssdlite320", (20, 10, 5, 3, 2, 1), [6] * 6, 3234),
    ],
)
def test_maps_and_heads(preset, cells, a_cell, priors):
    model = build(preset)
    assert model.get_layer("priors").cells == cells
    assert model.output["logits"].shape == (None, priors, 21)
    assert model.output["offsets"].shape == model.output["priors"].shape == (None, priors, 4)
    for level, count in enumerate(a_cell):
        heads = [model.get_layer(f"{name}_{level}") for name in ("offsets", "logits")]
        assert sum(head.filters for head in heads) == count * (21 + 4)
        assert {head.kernel_size for head in heads} == {1 if preset == "ssdlite320" else 3}


def test_the_altered_vgg():
    model = build("ssd300")
    assert model.count_params() == 26_285_486
    pool3, pool5 = model.get_layer("pool3"), model.get_layer("pool5")
    assert (pool3.input.shape[1], pool3.output.shape[1]) == (75, 38)
    assert (pool5.pool_size, pool5.strides) == ((3, 3), (1, 1))
    fc6, fc7 = model.blocks("backbone_pre_logits")
    assert (fc6.kernel.shape, fc6.dilation, fc7.kernel.shape) == ((3, 3, 512, 1024), 6, (1, 1, 1024, 1024))


def test_conv4_3_is_normalised_to_a_length_of_20():
    features = np.random.default_rng(0).uniform(0, 9, (1, 2, 2, 512)).astype("float32")
    layer = build("ssd300").get_layer("conv4_3_norm")
    np.testing.assert_allclose(np.linalg.norm(layer(features), axis=-1), 20, rtol=1e-5)
    assert [weight.shape for weight in layer.trainable_weights] == [(512,)]


@pytest.mark.parametrize(
    ("preset", "shrinking"),
    [
        ("ssd300", [(512, 3, 2, 1), (256, 3, 2, 1), (256, 3, 1, 0), (256, 3, 1, 0)]),
        ("ssd512", [(512, 3, 2, 1), (256, 3, 2, 1), (256, 3, 2, 1), (256, 3, 2, 1), (256, 4, 1, 1)]),
    ],
)
def test_extra_blocks(preset, shrinking):
    found = [(b.filters, b.kernel_size, b.strides, b.padding) for b in build(preset).blocks("extra")]
    assert found[1::2] == shrinking
    assert found[::2] == [(256, 1, 1, 0)] + [(128, 1, 1, 0)] * (len(shrinking) - 1)


def test_the_scale_formula():
    assert load_config("ssdlite320").priors.sizes_in_force[3] == pytest.approx(0.65)
    _, larger, _, tall = cell_shapes(PriorConfig(scale_range=(0.2, 0.95), ratios=((2,),) * 6), 6)[3]
    assert [*tall, *larger] == pytest.approx([0.46, 0.92, 0.72, 0.72], abs=0.005)


@pytest.mark.parametrize(
    ("preset", "pixels", "steps"),
    [
        ("ssd300", [30, 60, 111, 162, 213, 264, 315], (8, 16, 32, 64, 100, 300)),
        ("ssd300_coco", [21, 45, 99, 153, 207, 261, 315], (8, 16, 32, 64, 100, 300)),
        ("ssd512", [35.84, 76.8, 153.6, 230.4, 307.2, 384, 460.8, 537.6], (8, 16, 32, 64, 128, 256, 512)),
        (
            "ssd512_coco",
            [20.48, 51.2, 133.12, 215.04, 296.96, 378.88, 460.8, 542.72],
            (8, 16, 32, 64, 128, 256, 512),
        ),
    ],
)
def test_prior_sizes_and_steps(preset, pixels, steps):
    config = load_config(preset)
    assert [size * config.model.image_size for size in config.priors.sizes] == pytest.approx(pixels)
    assert (config.priors.steps, config.priors.variances, config.priors.clip) == (steps, (0.1, 0.2), False)


def test_prior_order_and_centres():
    centres, sizes = centres_and_sizes(300 * build("ssd300").get_layer("priors").boxes)
    wide, narrow = 30 * math.sqrt(2), 30 / math.sqrt(2)
    np.testing.assert_allclose(
        sizes[:4], [[30, 30], [math.sqrt(30 * 60)] * 2, [wide, narrow], [narrow, wide]], 1e-5
    )
    np.testing.assert_allclose(
        centres[[0, 3, 4, 38 * 4, -1]], [[4, 4], [4, 4], [12, 4], [4, 12], [150, 150]], 1e-5
    )
    np.testing.assert_allclose(sizes[38 * 38 * 4 + 4], [60 * math.sqrt(3), 60 / math.sqrt(3)], 1e-5)


def test_priors_without_steps_and_with_clipping():
    settings = {"sizes": (0.8,), "ratios": ((),)}
    np.testing.assert_allclose(
        make_priors(PriorConfig(**settings), [2], 300)[1], [0.35, -0.15, 1.15, 0.65], 1e-6
    )
    np.testing.assert_allclose(
        make_priors(PriorConfig(**settings, clip=True), [2], 300)[1], [0.35, 0, 1, 0.65]
    )


def test_priors_must_fit_the_maps():
    with pytest.raises(UserError, match="has 4 feature maps"):
        SSD(["a"], load_config(assignments=["sizes=[0.1, 0.2]"]))


def test_the_schedule_and_detection_settings():
    config = load_config("ssd300_voc")
    assert (config.train.total_steps, config.train.batch_size) == (120_000, 32)
    optimizer = make_optimizer(build("ssd300"), config.train, 120_000)
    rates = [float(optimizer._learning_rate(step)) for step in (0, 79_999, 80_000, 99_999, 100_000)]
    assert rates == pytest.approx([1e-3, 1e-3, 1e-4, 1e-4, 1e-5])
    assert (optimizer.momentum, optimizer.weight_decay) == (0.9, None)
    assert (config.detect.score_floor, config.detect.iou, config.detect.max_detections) == (0.01, 0.45, 200)
    loss = config.loss
    assert (loss.positive_iou, loss.negatives_per_positive, loss.box_weight) == (0.5, 3, 1)


def test_the_decay_is_an_l2_of_half_caffes():
    model = build("ssd300")
    outputs = {"logits": np.zeros((1, 8732, 21), "f"), "offsets": np.zeros((1, 8732, 4), "f")}
    outputs["priors"] = model.get_layer("priors").boxes[None]
    nothing = {"boxes": np.zeros((1, 0, 4), "f"), "labels": np.zeros((1, 0), "i")}
    squares = sum(np.square(block.kernel.numpy(), dtype="float64").sum() for block in model.blocks())
    assert float(model.compute_loss(None, nothing, outputs)) == pytest.approx(2.5e-4 * squares, rel=1e-3)
