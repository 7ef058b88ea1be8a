import keras
import numpy as np
import pytest
import tensorflow as tf

from ssd_tf.model import backend
from ssd_tf.model.backend import depthwise_5x5
from ssd_tf.model.layers import ConvBlock, Upsample


def noise(*shape):
    return tf.constant(np.random.default_rng(sum(shape)).normal(size=shape), "float32")


@pytest.mark.parametrize(("side", "strides"), [(13, 1), (13, 2), (14, 2), (5, 1)])
def test_the_quick_depthwise_gradient_is_the_true_one(side, strides):
    inputs = noise(2, side, side, 8), noise(5, 5, 8, 1)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        quick = tf.sin(depthwise_5x5(*inputs, strides))
        stock = tf.sin(tf.nn.depthwise_conv2d(*inputs, [1, strides, strides, 1], "VALID"))
    for found, expected in zip(tape.gradient(quick, inputs), tape.gradient(stock, inputs), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("filters", [None, 6])
def test_a_block_folds_to_what_it_computes_in_training(filters):
    block, features = ConvBlock(filters, 5, 2, rate=0.1), noise(8, 32, 32, 4) + 1
    for _ in range(200):
        trained = block(features, training=True)
    np.testing.assert_allclose(block(features), trained, atol=0.01)


@pytest.mark.parametrize("shape", [(3, 1), (1, 1), (1, 2)])
def test_a_block_with_frozen_statistics_learns_as_it_predicts(shape):
    block, features = ConvBlock(6, *shape), noise(4, 8, 5, 4) + 1
    block.frozen_statistics = True
    with tf.GradientTape() as tape:
        trained = block(features, training=True)
    np.testing.assert_allclose(trained, block(features), atol=1e-5)
    assert (block.values()["mean"].tolist(), block.values()["variance"].tolist()) == ([0] * 6, [1] * 6)
    assert [np.any(part) for part in tape.gradient(trained, block.trainable_weights)] == [True] * 3


def test_a_blocks_rate_holds_under_stock_adamw():
    def first_step(rate):
        block = ConvBlock(4, norm=False, activation=None, rate=rate)
        model = keras.Sequential([keras.Input((2, 2, 3)), block])
        before = block.values()["kernel"]
        model.compile(keras.optimizers.AdamW(0.01, weight_decay=0), "mse")
        model.train_on_batch(noise(4, 2, 2, 3), noise(4, 2, 2, 4))
        # The median, because Adam's epsilon shortens the step of a weight whose gradient is near 0.
        return np.median(np.abs(block.values()["kernel"] - before))

    assert [first_step(1.0), first_step(0.05)] == pytest.approx([0.01, 0.0005], rel=0.02)


def test_upsampling_repeats_pixels():
    features = noise(2, 3, 5, 4).numpy()
    np.testing.assert_array_equal(Upsample()(features), features.repeat(2, 1).repeat(2, 2))


@pytest.mark.parametrize(("count", "seen"), [(1, 2), (2, 2), (3, 3)])
def test_a_lone_image_is_doubled_where_that_is_quicker(monkeypatch, count, seen):
    monkeypatch.setattr(backend, "slow_on_one_image", lambda: True)
    images = noise(count, 4, 4, 3)
    outputs = backend.call_on_any_batch(lambda batch: {"scaled": batch * len(batch)}, images)
    np.testing.assert_array_equal(outputs["scaled"], images * seen)
